layout: vdm
root: ${data_dir}/vdm
where: {}
mask: null # null follows data.mask
person_pattern: null
spacing_mm: null
