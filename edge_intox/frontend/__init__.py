"""The front end: VAD, the segmenter, the filterbank and the F0 tracker."""
