defaults:
  - domain@real: folder
  - domain@synthetic: folder # generated or translated
  - _self_

action: serve # or analyse
output_dir: outputs/study # a study that is found here carries on
data_dir: data

# These, like the two sets, are fixed when the study is made.
rounds: 10
max_images: 200 # of each set
seed: 0 # which images those are; pairs and sides never follow from it
survey_file: null # your own questions, in YAML
images:
  height: 4096 # a breast with more pixels is reduced
  width: 4096
  mask: breast # or none, for patches
  orient: pixels # chest wall on the left; or none
  window: none # for DICOM files, as data.window

host: 127.0.0.1 # 0.0.0.0 admits tablets on your network
port: 8000
workers: null # processes that prepare the images; null is one per core
