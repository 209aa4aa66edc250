"""The LiteLLM proxy, installed on first use into an environment of its own."""

import json
import subprocess
import sys
from pathlib import Path

VERSION = "1.108.22"
KEY = "sk-made-up-litellm-key-0123456789abcdef"
_TABLES = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
_ENVIRONMENT = Path(sys.prefix) / "peers" / f"litellm-{VERSION}"


def install():
    done = _ENVIRONMENT / "installed"
    if not done.exists():
        print(f"Installing LiteLLM {VERSION} into {_ENVIRONMENT} (once; a few minutes)", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", _ENVIRONMENT], check=True)
        subprocess.run([_ENVIRONMENT / "bin/pip", "install", "-qq", f"litellm[proxy]=={VERSION}"], check=True)
        done.touch()


def start(folder, port, provider_url, model):
    """One worker and no database, so it checks its master key and enforces no budget."""
    route = {"model": f"anthropic/{model}", "api_base": provider_url, "api_key": "made-up"}
    config = folder / "litellm.yaml"
    config.write_text(json.dumps({"model_list": [{"model_name": model, "litellm_params": route}]}))
    env = {
        "HOME": str(folder),
        "LITELLM_MASTER_KEY": KEY,
        "LITELLM_LOG": "ERROR",
        "LITELLM_MODE": "PRODUCTION",
        # It would otherwise fetch these tables from the internet.
        **{f"LITELLM_LOCAL_{table}": "True" for table in _TABLES},
    }
    options = ["--config", config, "--host", "127.0.0.1", "--port", str(port)]
    return subprocess.Popen([_ENVIRONMENT / "bin/litellm", *options], env=env, cwd=folder, stdout=subprocess.DEVNULL)
