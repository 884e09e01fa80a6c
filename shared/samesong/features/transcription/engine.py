"""Runs Whisper over windows of audio with CTranslate2."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import ctranslate2
import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor
from scipy.special import softmax
from tokenizers import Tokenizer

from samesong.errors import SamesongError
from samesong.features.transcription.checkpoints import Checkpoint
from samesong.features.transcription.conversion import TOKENIZER
from samesong.features.transcription.passages import Passage
from samesong.features.transcription.windows import RATE

_log = logging.getLogger(__name__)

_BATCH = 6  # windows that are decoded together
_BEAMS = 3
_LOOP = 6  # tokens. No run this long may come twice in a window, which ends Whisper's loops
_TOKENS_A_SECOND = 8
_SUNG = " ♪"  # opens sung lines in subtitles of any language
_CAPTIONS = (" [", " (", " *")  # and these open a description, such as "(upbeat music)"
_SURE = 0.9  # the probability from which a window keeps a language of its own


class Engine:
    def __init__(self, checkpoint: Checkpoint, threads: int) -> None:
        # Attention costs the square of the window, so the models meant for a CPU get a shorter one.
        self.seconds = 20 if checkpoint.heads <= 8 else 15 if checkpoint.heads <= 12 else 30
        try:
            self._model = _load(str(checkpoint.folder), threads)
        except (RuntimeError, ValueError) as error:
            raise SamesongError(
                f"the converted model cannot be loaded ({error}): delete {checkpoint.folder} and try again"
            ) from error
        self._tokenizer = Tokenizer.from_file(str(checkpoint.folder / TOKENIZER))
        self._log_mel = FeatureExtractor(feature_size=self._model.n_mels, sampling_rate=RATE)

    def hear(self, windows: Sequence[np.ndarray]) -> list[Passage]:
        """What Whisper makes of each window, with no regard to the words of the others."""
        batches = [slice(start, start + _BATCH) for start in range(0, len(windows), _BATCH)]
        encoded = [np.concatenate([self._encode(window) for window in windows[batch]]) for batch in batches]
        languages = choose_languages([guess for states in encoded for guess in self._detect(states)])
        return [
            passage
            for states, batch in zip(encoded, batches, strict=True)
            for passage in self._decode(states, languages[batch])
        ]

    def _encode(self, window: np.ndarray) -> np.ndarray:
        mel = np.ascontiguousarray(self._log_mel(window, padding=0)[None], np.float32)
        return np.array(self._model.encode(_view(mel), to_cpu=True))

    def _detect(self, states: np.ndarray) -> list[dict[str, float]]:
        if not self._model.is_multilingual:
            return [{"<|en|>": 1.0}] * len(states)
        return [dict(guess) for guess in self._model.detect_language(_view(states))]

    def _decode(self, states: np.ndarray, languages: Sequence[tuple[str, float]]) -> list[Passage]:
        prompts = [self._prompt(language) for language, _ in languages]
        results = self._model.generate(
            _view(states),
            [prompt + self._tokens(_SUNG) for prompt in prompts],
            beam_size=_BEAMS,
            no_repeat_ngram_size=_LOOP,
            max_length=2 * _TOKENS_A_SECOND * self.seconds,  # CTranslate2 leaves half to the prompt
            return_scores=True,
            return_no_speech_prob=True,
        )
        return [
            Passage(
                self._text(result.sequences_ids[0]), result.scores[0], result.no_speech_prob, caption, sure
            )
            for result, caption, (_, sure) in zip(
                results, self._captions(states, prompts), languages, strict=True
            )
        ]

    def _captions(self, states: np.ndarray, prompts: list[list[int]]) -> list[float]:
        """The chance that Whisper, left to itself, would describe each window rather than quote it."""
        results = self._model.generate(
            _view(states),
            prompts,
            beam_size=1,
            max_length=len(prompts[0]) + 1,
            suppress_tokens=[],
            suppress_blank=False,
            return_logits_vocab=True,
        )
        openings = [self._tokens(mark)[0] for mark in _CAPTIONS]
        firsts = (result.logits[0][0].to_device(ctranslate2.Device.cpu) for result in results)
        return [float(softmax(np.array(logits, np.float32).ravel())[openings].sum()) for logits in firsts]

    def _prompt(self, language: str) -> list[int]:
        task = f"{language}<|transcribe|>" if self._model.is_multilingual else ""
        return self._tokens(f"<|startoftranscript|>{task}<|notimestamps|>")

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _text(self, tokens: list[int]) -> str:
        (end,) = self._tokens("<|endoftext|>")  # special tokens and time stamps lie past it
        return str(self._tokenizer.decode([token for token in tokens if token < end]))


def choose_languages(guesses: Sequence[dict[str, float]]) -> list[tuple[str, float]]:
    """Each window's language and its probability there: the whole file's, unless the window is sure.

    Sure windows have the most say, since those without a voice spread their guesses.
    """
    votes: defaultdict[str, float] = defaultdict(float)
    for guess in guesses:
        for language, probability in guess.items():
            votes[language] += probability**4
    chosen = []
    for guess in guesses:
        tally = guess if max(guess.values()) >= _SURE else votes
        language = max(tally, key=tally.__getitem__)
        chosen.append((language, guess[language]))
    return chosen


def _load(folder: str, threads: int) -> ctranslate2.models.Whisper:
    if ctranslate2.get_cuda_device_count():
        try:
            model = ctranslate2.models.Whisper(folder, "cuda", compute_type="auto", intra_threads=threads)
            # CUDA's libraries load on first use, so a missing one shows only here.
            model.encode(_view(np.zeros((1, model.n_mels, 100), np.float32)))
            return model
        except (RuntimeError, ValueError) as error:
            _log.warning("transcribing on the CPU, since the GPU cannot be used: %s", error)
    return ctranslate2.models.Whisper(folder, "cpu", compute_type="auto", intra_threads=threads)


def _view(array: np.ndarray) -> ctranslate2.StorageView:
    return ctranslate2.StorageView.from_array(array)
