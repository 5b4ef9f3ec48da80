"""The failed requests of one build, and the settings that caused them."""

from collections import Counter
from collections.abc import Iterator, Mapping

from dolci_assets.config.models import ModelConfig
from dolci_assets.models.request import Request
from dolci_assets.models.server_errors import find_unsupported_parameter, is_output_limit_error


class FailureLog:
    def __init__(self, configs: Mapping[str, ModelConfig]) -> None:
        self._configs = configs
        self._failure_counts: Counter[str] = Counter()
        self._first_details: dict[str, str] = {}
        self._config_errors: dict[str, str] = {}

    def add_failure(self, model_name: str, request: Request, detail: str) -> None:
        if remedy := self._find_config_remedy(model_name, request, detail):
            self._config_errors.setdefault(model_name, f"{remedy} The server's error: {detail}")
        else:
            self._failure_counts[model_name] += 1
            self._first_details.setdefault(model_name, detail)

    def has_config_error(self, model_name: str) -> bool:
        """Return whether a failure requires a change to dolci.yaml or to the server."""
        return model_name in self._config_errors

    def format_failures(self) -> Iterator[str]:
        for name, message in sorted(self._config_errors.items()):
            yield f"Model '{name}': {message}"
        for name, count in sorted(self._failure_counts.items()):
            detail = self._first_details[name]
            yield f"Model '{name}': {count:,} requests failed, the first with: {detail}"
        if self._failure_counts:
            yield "They are sent again. To drop their rows instead: `dolci responses skip-failed`."

    def _find_config_remedy(self, model_name: str, request: Request, detail: str) -> str | None:
        config, prefix = self._configs[model_name], f"models.{model_name}.sampling"
        if is_output_limit_error(detail, config.max_output_tokens, len(request.body)):
            value = config.max_output_tokens or "not set"
            return (
                f"`{prefix}.{config.output_limit_parameter}` ({value}) leaves too little of the "
                "server's context for the prompt. Raise the server's context length (vLLM: "
                "--max-model-len, SGLang: --context-length), or set a lower value."
            )
        if (parameter := find_unsupported_parameter(detail)) and config.sampling.get(
            parameter
        ) is not None:
            return f"the server rejects `{prefix}.{parameter}`. Change or remove it."
        return None
