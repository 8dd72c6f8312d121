"""Playing a named rig's motion on another character, which is rigged first if it has to be."""
