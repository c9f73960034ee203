layout: cbis
root: ${data_dir}/cbis
where: {}
mask: null # null follows data.mask
person_pattern: null
spacing_mm: null
