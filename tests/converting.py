"""onnxruntime writes .ort files, and writes them back as .onnx."""

import onnxruntime

onnxruntime.disable_telemetry_events()
_LEVELS = onnxruntime.GraphOptimizationLevel


def converted(model, path, fuses=False):
    """Save a ModelProto or a file in the format that the path's suffix names."""
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    settings.graph_optimization_level = (
        _LEVELS.ORT_ENABLE_EXTENDED if fuses else _LEVELS.ORT_DISABLE_ALL
    )
    settings.optimized_model_filepath = str(path)
    settings.add_session_config_entry("session.save_model_format", path.suffix[1:].upper())
    given = model.SerializeToString() if hasattr(model, "graph") else str(model)
    onnxruntime.InferenceSession(given, settings, ["CPUExecutionProvider"])
    return path
