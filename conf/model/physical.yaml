name: physical
epochs: 1 # it is measured, not trained
