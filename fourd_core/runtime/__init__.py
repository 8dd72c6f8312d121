"""The Hub, devices, threads, kernels and published models' layers."""
