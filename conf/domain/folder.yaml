layout: folder
root: null
where: {} # such as source.where.view=CC
mask: null # null follows data.mask
