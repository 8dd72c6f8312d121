"""Image-to-3D models behind the `swit.backbone.Backbone` protocol."""
