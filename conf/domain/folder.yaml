layout: folder # set by domain@source=NAME
root: null # the folder; a named layout's is data_dir/NAME
where: {} # keeps the images with these values, such as source.where.view=CC
mask: null # outranks data.mask for this domain
person_pattern: null # a regular expression that finds the patient's id in the path
infer_person: true # false takes ids only from the person column, the headers and the pattern
use_split: true # false ignores a split that the labels or the folders supply
special_images: false # true pools spot views, implants and the like with standard views
spacing_mm: null # millimetres per pixel, for the images that state none
