layout: cmmd
root: ${data_dir}/cmmd
where: {}
mask: none # its background is already zero, and the paper does not segment it
person_pattern: null
infer_person: true
use_split: true
special_images: false
spacing_mm: null
