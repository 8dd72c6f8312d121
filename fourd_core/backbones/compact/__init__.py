"""The compact backbone: a small flow transformer that runs on a CPU and predicts depth spans behind the pixels."""
