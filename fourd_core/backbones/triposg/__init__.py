"""TripoSG, written from its specification. Modules are named as the official checkpoint names them."""
