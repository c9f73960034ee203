layout: folder
root: null
where: {} # such as source.where.view=CC
mask: null # null follows data.mask
person_pattern: null # a regular expression that finds the patient's id in the path
spacing_mm: null # millimetres per pixel, for the images that state none
