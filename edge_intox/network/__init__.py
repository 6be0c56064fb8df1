"""The ResNet at run time: its ONNX trunk, and the small layers after it."""
