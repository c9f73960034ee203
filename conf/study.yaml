defaults:
  - domain@real: folder
  - domain@synthetic: folder # generated or translated
  - _self_

action: serve # analyse also works while the study is served
output_dir: outputs/study # a study that is found here carries on
data_dir: data # holds the public datasets

# These, like the two sets, are fixed when the study is made.
rounds: 10 # for each reader; each set needs as many people
max_images: 200 # of each set
seed: 0 # which images those are; pairs and sides never follow from it
survey_file: null # your own questions, in YAML
images:
  height: 4096 # a breast with more pixels is reduced; lower it for a slow network
  width: 4096 # likewise
  mask: breast # none for patches
  orient: pixels # pixels puts the chest wall on the left; none for patches
  window: none # for DICOM files, as data.window

host: 127.0.0.1 # 0.0.0.0 admits tablets on your network
port: 8000 # 0 finds a free one
workers: null # processes that prepare the images; null is one per core
