"""SWiT-4D: what turns a single-frame flow transformer into a video model, written once for every backbone."""
