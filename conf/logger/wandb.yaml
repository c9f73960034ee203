name: wandb
project: mammostyle
mode: offline # or online
