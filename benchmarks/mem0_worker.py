"""mem0, in its own environment. It answers each line of JSON with one, which says how long mem0 took.

It gets the same quantized model as the product, an HNSW index, no history file, and its notes in batches.
"""

import json
import os
import sys
import time

os.environ["MEM0_TELEMETRY"] = "False"
MODEL, USER, BATCH = "Xenova/all-MiniLM-L6-v2", "analyst", 100


def open_memory(url):
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from mem0 import Memory

    file = "onnx/model_quantized.onnx"
    TextEmbedding.add_custom_model(MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), dim=384, model_file=file)
    store = {"connection_string": url, "embedding_model_dims": 384, "hnsw": True}
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "pgvector", "config": store},
            "embedder": {"provider": "fastembed", "config": {"model": MODEL, "embedding_dims": 384}},
            "llm": {"provider": "openai", "config": {"api_key": "unused"}},  # with infer=False, it is never called
            "history_db_path": ":memory:",
        }
    )
    # Its default is a thread a core, which spin between calls and slow whatever is measured next.
    memory.embedding_model.dense_model = TextEmbedding(MODEL, threads=1)
    return memory


def main():
    memory = open_memory(sys.argv[1])
    for request in map(json.loads, sys.stdin):
        started, texts = time.perf_counter(), []
        if "query" in request:
            found = memory.search(request["query"], top_k=request["limit"], filters={"user_id": USER}, threshold=0)
            texts = [result["memory"] for result in found["results"]]
        else:
            messages = [{"role": "user", "content": text} for text in request["add"]]
            for start in range(0, len(messages), BATCH):
                memory.add(messages[start : start + BATCH], user_id=USER, infer=False)
        print(json.dumps({"seconds": time.perf_counter() - started, "texts": texts}), flush=True)


if __name__ == "__main__":
    main()
