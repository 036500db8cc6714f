"""Reads DeepStream's configuration files, from which its nvinfer element builds engines.

`files` parses them, `nvinfer` drafts the model of one nvinfer file, and `pipelines` finds the nvinfer files that an
application's configuration or a command line names.
"""
