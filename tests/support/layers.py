"""Vulkan layers: Khronos's for validation, and those of tests/layer."""

import json
import re

from support import CHROMIUM, ROOT, missing

# The environment in which a driver is as inexact as Vulkan allows. Join it to a lavapipe's.
INEXACT = {"VK_LAYER_PATH": f"{ROOT}/tests/layer", "VK_INSTANCE_LAYERS": "VK_LAYER_TANK_inexact"}


def write_manifest(folder):
    """Chromium's build of the layer comes without one. Debian 12's own is too old to know
    VK_KHR_cooperative_matrix."""
    library = CHROMIUM / "libVkLayer_khronos_validation.so"
    layer = {
        "name": "VK_LAYER_KHRONOS_validation",
        "type": "GLOBAL",
        "library_path": str(library if library.exists() else missing("chromium-common")),
        "api_version": "1.4.0",
        "implementation_version": "1",
        "description": "Khronos's validation layer",
    }
    folder.mkdir(exist_ok=True)
    manifest = {"file_format_version": "1.2.0", "layer": layer}
    (folder / "validation.json").write_text(json.dumps(manifest))


class Validation:
    """The layer, with synchronization validation, above any `layers` of tests/layer."""

    def __init__(self, folder, *layers):
        folder = folder / "validation"
        write_manifest(folder)
        self.log = folder / "layer.log"
        settings = {
            "debug_action": "VK_DBG_LAYER_ACTION_LOG_MSG",
            "log_filename": self.log,
            "report_flags": "info,warn,perf,error",
            "validate_sync": "true",
            "syncval_shader_accesses_heuristic": "true",  # Or it would see only transfers.
            "check_shaders_caching": "false",  # Or it would pass over a shader that it has seen.
        }
        lines = [f"khronos_validation.{key} = {value}\n" for key, value in settings.items()]
        (folder / "vk_layer_settings.txt").write_text("".join(lines))
        names = ["VK_LAYER_KHRONOS_validation", *(f"VK_LAYER_TANK_{name}" for name in layers)]
        self.env = {
            # Some loaders stack layers in the order in which they find them.
            "VK_LAYER_PATH": f"{folder}:{ROOT}/tests/layer",
            "VK_INSTANCE_LAYERS": ":".join(names),
            "VK_LAYER_SETTINGS_PATH": str(folder),
        }

    def check(self):
        """It watched the last process, and had nothing to say."""
        log = self.log.read_text()
        self.log.unlink()
        assert "Current Validation Enabled" in log and "Synchronization" in log, log
        assert not re.search("Validation (Error|Warning|Performance)", log), log


def builtins_off_by(share):
    """The environment in which built-in functions have that share of the error that they may."""
    return INEXACT | {"VK_INSTANCE_LAYERS": "VK_LAYER_TANK_builtins", "BUILTINS_ERROR": str(share)}
