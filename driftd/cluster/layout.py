"""The topics, groups and transactional ids of a cluster. Each name begins with the config's group_id."""

from contextlib import closing

from kafka import KafkaAdminClient, errors

from driftd.config.schema import Kafka
from driftd.config.units import DAY, HOUR
from driftd.errors import InputError
from driftd.sources.kafka.client import TIMEOUT_MS, bootstrapped, connection_options

MAX_MESSAGE_BYTES = 2**23
CHECKPOINTS, PLANS = range(2)  # the state topic's partitions

_SHORT_SEGMENTS = {"segment.bytes": 2**25, "segment.ms": HOUR}  # only a closed segment is ever cleaned
_STATE = {"cleanup.policy": "compact", "min.compaction.lag.ms": 0, **_SHORT_SEGMENTS}
_BOARD = {"cleanup.policy": "delete", "retention.ms": HOUR, **_SHORT_SEGMENTS}
_SUMMARIES = {"cleanup.policy": "delete", "retention.ms": DAY, "segment.ms": 6 * HOUR}
_REFUSALS = errors.AuthorizationError, errors.PolicyViolationError, errors.InvalidReplicationFactorError


class Layout:
    def __init__(self, kafka: Kafka) -> None:
        self.kafka, self.group = kafka, str(kafka.group_id)
        self.state, self.board, self.judge = (f"{self.group}.{part}" for part in ("state", "board", "judge"))

    def summaries(self, topic: str) -> str:
        return f"{self.group}.summaries.{topic}"

    def provide(self) -> None:
        self._provide(self.state, 2, _STATE)
        self._provide(self.board, 1, _BOARD)

    def provide_summaries(self, topic: str, partitions: int) -> None:
        """One partition for each of the topic's, so that the judge can pause those that run ahead."""
        self._provide(self.summaries(topic), partitions, _SUMMARIES)

    def explain(self, error: Exception) -> str:
        cause = str(error) or type(error).__name__
        if not isinstance(error, errors.AuthorizationError):
            return cause
        return (
            f"{cause}; a cluster needs Read on the topics that it watches, and on the prefix {self.group}: Read for "
            "groups, Write for transactional ids, and Read, Write, Create and Alter for topics"
        )

    def _provide(self, name: str, partitions: int, configs: dict[str, object]) -> None:
        """A topic that is there is left as it is, so that no right to create one is needed."""
        configs = {key: str(value) for key, value in (configs | {"max.message.bytes": MAX_MESSAGE_BYTES}).items()}
        options = connection_options(self.kafka) | {"client_id": "driftd", "bootstrap_timeout_ms": TIMEOUT_MS}
        with closing(bootstrapped(KafkaAdminClient, options)) as admin:
            try:
                if name not in admin.list_topics():
                    admin.create_topics({name: {"num_partitions": partitions, "configs": configs}})
                elif len(admin.describe_topics([name])[0]["partitions"]) < partitions:
                    admin.create_partitions({name: partitions})
            except errors.TopicAlreadyExistsError:
                pass  # another replica was quicker
            except _REFUSALS as error:
                settings = ", ".join(f"{key}={value}" for key, value in configs.items())
                raise InputError(
                    f"cannot provide the topic {name}, which must have {partitions} partitions and {settings}: "
                    f"{self.explain(error)}"
                ) from None
