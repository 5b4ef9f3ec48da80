"""A real small model behind llama.cpp's server, on loopback."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
import httpx2
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

SERVER_PATH = os.environ.get("DOLCI_TEST_LLAMA_SERVER")
CONTEXT_LENGTH = 1024


@contextmanager
def serve_model(repo, weights_directory):
    """Yield the model's entry for dolci.yaml."""
    snapshot = Path(snapshot_download(repo, allow_patterns=["*.json", "*.safetensors"]))
    weights_path = weights_directory / f"{snapshot.name}.gguf"
    convert_to_gguf(snapshot, weights_path)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = ["--port", port, "--ctx-size", 4 * CONTEXT_LENGTH, "--parallel", 4, "--threads", 1]
    command = [SERVER_PATH, "--model", weights_path, "--host", "127.0.0.1", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not is_healthy(port):
                assert server.poll() is None, "llama-server did not start"
                time.sleep(0.2)
            url = f"http://127.0.0.1:{port}/v1"
            yield {"model": repo, "revision": snapshot.name, "base_url": url, "concurrency": 4}
        finally:
            server.kill()


def is_healthy(port):
    with suppress(httpx2.TransportError):
        return httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    return False


def convert_to_gguf(snapshot, output_path):
    """Convert a SmolLM2 checkpoint to llama.cpp's GGUF format."""
    config, tokenizer, tokenizer_config = (
        json.loads((snapshot / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    head_counts = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(output_path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(head_counts["q_proj"])
    writer.add_head_count_kv(head_counts["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_tokenizer(writer, tokenizer, config["eos_token_id"], tokenizer_config["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in safetensors.deserialize((snapshot / "model.safetensors").read_bytes()):
        bfloat16_bits = np.frombuffer(tensor["data"], np.uint16).reshape(tensor["shape"])
        values = (bfloat16_bits.astype(np.uint32) << 16).view(np.float32)
        if count := head_counts.get(name.split(".")[-2]):  # llama.cpp interleaves the RoPE pairs
            values = (
                values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            )
        dtype = gguf.GGMLQuantizationType["Q8_0" if values.ndim == 2 else "F32"]
        writer.add_tensor(
            names.get_name(name, [".weight"]), gguf.quantize(values, dtype), raw_dtype=dtype
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_tokenizer(writer, tokenizer, eos_token_id, template):
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {entry["content"] for entry in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType["CONTROL" if t in special else "NORMAL"] for t in tokens]
    )
    writer.add_token_merges(
        [entry if isinstance(entry, str) else " ".join(entry) for entry in merges]
    )
    writer.add_eos_token_id(eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)
