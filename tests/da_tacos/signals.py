"""Synthetic sounds of known pitch and tempo, and a tagger of known output."""

import json

import numpy as np
from onnx import TensorProto, helper

RATE = 44100


def chords(progression, seconds=1.5):
    """Triads of sines over a hiss, each given as its root (0 is C) and its third."""
    time = np.arange(int(seconds * RATE)) / RATE
    fade = np.minimum(1, 50 * np.minimum(time, time[::-1]))
    parts = []
    for root, third in progression:
        notes = 60 + root + np.array([-12, 0, third, 7])
        parts.append(fade * np.sin(2 * np.pi * 440 * 2 ** ((notes[:, None] - 69) / 12) * time).sum(axis=0))
    hiss = np.random.default_rng(0).normal(0, 0.01, len(parts) * len(time))
    return (0.2 * np.concatenate(parts) + hiss).astype(np.float32)


def drums(bpm, seconds=10):
    """The samples, and the times of the hits."""
    times = np.arange(0.3, seconds - 0.3, 60 / bpm)
    since = np.arange(RATE // 8) / RATE
    rng = np.random.default_rng(0)
    samples = rng.normal(0, 1e-3, seconds * RATE)
    for time in times:
        hit = np.sin(2 * np.pi * 70 * since) + rng.normal(0, 0.3, len(since))
        samples[round(time * RATE) :][: len(since)] += 0.4 * hit * np.exp(-40 * since)
    return samples.astype(np.float32), times


def assert_follows(features, bpm, times):
    assert abs(features.tempi[0, 0] / bpm - 1) < 0.015
    assert (np.diff(features.tempi[:, 1]) <= 0).all()
    errors = np.abs(features.beats[:, None] - times).min(axis=1)
    assert (errors < 0.035).sum() >= max(len(times), len(errors)) - 2


def write_tagger(path, length="samples", weights=(1, 0.5), **metadata):
    """Its tags are the mean absolute sample, times each weight."""
    graph = helper.make_graph(
        [
            helper.make_node("Abs", ["audio"], ["size"]),
            helper.make_node("ReduceMean", ["size"], ["level"], axes=[1]),
            helper.make_node("Mul", ["level", "weights"], ["tags"]),
        ],
        "tagger",
        [helper.make_tensor_value_info("audio", TensorProto.FLOAT, [1, length])],
        [helper.make_tensor_value_info("tags", TensorProto.FLOAT, [1, len(weights)])],
        [helper.make_tensor("weights", TensorProto.FLOAT, [1, len(weights)], weights)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, {"sample_rate": "16000", "tags": json.dumps(["loud", "rêveur"])} | metadata)
    path.write_bytes(model.SerializeToString())
    return path
