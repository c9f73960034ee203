layout: cbis
root: ${data_dir}/cbis
where: {}
mask: null # null follows data.mask
person_pattern: null
infer_person: true
use_split: true
special_images: false
spacing_mm: null
