"""Every setting of the services. Each is read from the variable SAMESONG_<NAME>."""

import ipaddress
import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    FilePath,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from samesong.catalog.database import parse_location
from samesong.catalog.selection import Between
from samesong.catalog.store import CACHE_BYTES
from samesong.da_tacos.settings import FeatureSettings, Tracker
from samesong.errors import InputError
from samesong.features.transcription.whisper import DEFAULT_MODEL
from samesong.ingest.job import Recipe
from samesong.remote.connection import Connection, is_token
from samesong_services.runtime.access import Grant

PORTS = {"verification": 7400, "ingestion": 7401, "feature": 7402, "candidate": 7403}
METRICS_PORT_OFFSET = 100


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Port = Annotated[int, Field(ge=0, le=65535)]


class _Common(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SAMESONG_", env_ignore_empty=True, hide_input_in_errors=True
    )

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    host: str = "127.0.0.1"
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    tls_ca: FilePath | None = None
    tls: bool = False

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if bool(self.tls_certificate) != bool(self.tls_key):
            raise ValueError("SAMESONG_TLS_CERTIFICATE and SAMESONG_TLS_KEY go together")
        return self

    def secrets(self) -> list[str]:
        return []


class ReviewSettings(_Common):
    """Of the review app, which holds no secret of the services."""

    verification: str = Field(
        f"127.0.0.1:{PORTS['verification']}", description="The front door, for the review app"
    )
    review_port: Port = 7480
    review_hosts: CommaList = Field(
        ["127.0.0.1", "localhost"], description="The names under which browsers reach it"
    )


class Settings(_Common):
    catalog: SecretStr
    shutdown_seconds: PositiveFloat = 20
    transaction_seconds: PositiveFloat = Field(
        30, description="PostgreSQL ends a transaction that a service leaves idle for this long"
    )

    port: Port | None = None
    metrics_port: Port | None = None
    token: SecretStr | None = None
    tokens: list[Grant] = Field(
        [], description="Further tokens, as JSON: see the guide to the services' security"
    )
    jobs: PositiveInt = 2
    queue: NonNegativeInt = 16
    connection_seconds: PositiveFloat = Field(
        60, description="After this long a client connects anew, and so may reach a new replica"
    )
    max_upload_bytes: PositiveInt = 1 << 30

    kafka: CommaList = Field(["127.0.0.1:9092"], min_length=1)
    kafka_prefix: str = Field("samesong", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    kafka_partitions: PositiveInt = 12
    kafka_replicas: PositiveInt | None = None
    kafka_timeout_seconds: float = Field(20, ge=2, le=300)
    kafka_session_seconds: PositiveFloat = 15
    kafka_poll_seconds: PositiveFloat = 300
    kafka_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_ca: FilePath | None = None
    kafka_certificate: FilePath | None = None
    kafka_key: FilePath | None = None
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None

    audio_roots: CommaList = []
    audio_store: str | None = None
    retry_seconds: PositiveFloat = 300
    transcribe: bool = False
    transcribe_doubts: bool = False
    whisper_model: str = DEFAULT_MODEL
    features: CommaList = []
    beats: Tracker | None = None
    tagger: FilePath | None = None

    shard: NonNegativeInt = 0
    shards: PositiveInt = 1
    snapshots: Path | None = None
    snapshot_seconds: PositiveFloat = 300

    ingestion: str = f"127.0.0.1:{PORTS['ingestion']}"
    candidates: CommaList = Field([f"127.0.0.1:{PORTS['candidate']}"], min_length=1)
    shard_timeout_seconds: PositiveFloat = 5
    cache_bytes: NonNegativeInt = Field(CACHE_BYTES, description="Of the descriptors that verification keeps")
    matching: bool = True
    between: str = Field(
        "", description="The pairs of collections that are matched, as `uploads:reference,...`"
    )
    dedup_jobs: NonNegativeInt = 1

    @model_validator(mode="after")
    def _check(self) -> Self:
        sasl, kafka_tls = "SASL" in self.kafka_protocol, "SSL" in self.kafka_protocol
        tokens = [
            one.get_secret_value()
            for one in (self.token, *(grant.token for grant in self.tokens))
            if one is not None
        ]
        rules = {
            "SAMESONG_TOKEN is needed to listen on an address other than loopback": self.token
            or self.loopback,
            "SAMESONG_TOKEN(S): a token is at least 16 printable ASCII characters, with no spaces": (
                all(map(is_token, tokens))
            ),
            "SAMESONG_TOKENS needs SAMESONG_TOKEN, and all the tokens must differ": (
                not self.tokens or len(set(tokens)) == len(self.tokens) + 1
            ),
            "SAMESONG_KAFKA_USERNAME and SAMESONG_KAFKA_PASSWORD go with a SASL SAMESONG_KAFKA_PROTOCOL": (
                sasl == bool(self.kafka_username) == bool(self.kafka_password)
            ),
            "Kafka certificates need SAMESONG_KAFKA_PROTOCOL to be SSL or SASL_SSL": (
                kafka_tls or not (self.kafka_ca or self.kafka_certificate)
            ),
            "SAMESONG_SHARD counts from 0, and must be below SAMESONG_SHARDS": self.shard < self.shards,
        }
        for rule, holds in rules.items():
            if not holds:
                raise ValueError(rule)
        try:
            Between.of(self.between)
        except InputError as error:
            raise ValueError(f"SAMESONG_BETWEEN: {error}") from None
        return self

    @property
    def loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def recipe(self) -> Recipe:
        settings = FeatureSettings(beats=self.beats, tagger=self.tagger)
        return Recipe.of(self.transcribe and self.whisper_model, self.features, settings)

    def secrets(self) -> list[str]:
        """What must never reach a log."""
        url = parse_location(self.catalog.get_secret_value())
        found = [url.password, *url.normalized_query.get("password", ())]
        found += [secret.get_secret_value() for secret in (self.token, self.kafka_password) if secret]
        found += [grant.token.get_secret_value() for grant in self.tokens]
        found += [
            os.environ.get(name) for name in ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "PGPASSWORD")
        ]
        return [secret for secret in found if secret]

    def connect(self, address: str) -> Connection:
        """A channel to another service. One that serves TLS expects it of the others."""
        token = self.token.get_secret_value() if self.token else None
        return Connection(address, token=token, tls=self.tls or bool(self.tls_key), tls_ca=self.tls_ca)
