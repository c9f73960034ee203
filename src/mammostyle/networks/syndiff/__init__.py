"""The diffusive networks of SynDiff (Özbey et al. 2023). Its other four are CycleGAN's."""
