layout: vdm
root: ${data_dir}/vdm
where: {}
mask: null # null follows data.mask
