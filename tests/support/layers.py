"""Vulkan layers: Khronos's for validation, and those of tests/layer."""

from support import ROOT

# The environment in which a driver is as inexact as Vulkan allows. Join it to a lavapipe's.
INEXACT = {"VK_LAYER_PATH": f"{ROOT}/tests/layer", "VK_INSTANCE_LAYERS": "VK_LAYER_TANK_inexact"}


class Validation:
    """The layer, with synchronization validation, above any `layers` of tests/layer."""

    def __init__(self, folder, *layers):
        self.log = folder / "layer.log"
        settings = {
            "debug_action": "VK_DBG_LAYER_ACTION_LOG_MSG",
            "log_filename": self.log,
            "report_flags": "info,warn,perf,error",
            "enables": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
        }
        lines = [f"khronos_validation.{key} = {value}\n" for key, value in settings.items()]
        (folder / "vk_layer_settings.txt").write_text("".join(lines))
        names = ["VK_LAYER_KHRONOS_validation", *(f"VK_LAYER_TANK_{name}" for name in layers)]
        self.env = {
            # Some loaders stack layers in the order in which they find them.
            "VK_LAYER_PATH": f"/usr/share/vulkan/explicit_layer.d:{ROOT}/tests/layer",
            "VK_INSTANCE_LAYERS": ":".join(names),
            "VK_LAYER_SETTINGS_PATH": str(folder),
        }

    def check(self):
        """It watched the last process, and had nothing to say."""
        log = self.log.read_text()
        self.log.unlink()
        assert "SYNCHRONIZATION_VALIDATION" in log
        greetings = log.count("Validation Layer Active") + log.count("Validation Information")
        assert log.count("Validation ") == greetings, log
