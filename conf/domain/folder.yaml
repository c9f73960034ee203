layout: folder
root: null
where: {} # such as source.where.view=CC
mask: null # null follows data.mask
person_pattern: null # a regular expression that finds the patient's id in the path
infer_person: true # false takes ids from the person column and the headers alone
use_split: true # false ignores a split that the labels or the folders supply
special_images: false # true pools spot views, implants and the like with standard views
spacing_mm: null # millimetres per pixel, for the images that state none
