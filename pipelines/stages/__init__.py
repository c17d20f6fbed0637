"""The kinds of stage that recipes name."""

from pipelines.stages.stage import Stage

__all__ = ["KINDS", "Stage"]

KINDS = {
    "collect": "pipelines.stages.collect.Collect",
    "import": "pipelines.stages.import_.Import",
    "fit": "pipelines.stages.fit.Fit",
    "freeze": "pipelines.stages.freeze.Freeze",
    "evaluate": "pipelines.stages.evaluate.Evaluate",
    "forecast": "pipelines.stages.forecast.Forecast",
    "publish": "pipelines.stages.publish.Publish",
}
