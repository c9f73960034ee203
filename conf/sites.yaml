defaults:
  - train
  - _self_

by: scanner # any column of labels.csv, or folder for the subfolders of source.root
