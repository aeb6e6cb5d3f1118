"""`driftd init`: a commented config, drafted from real records."""

import os
from pathlib import Path
from typing import Any, TypeVar, get_args

import click
from pydantic import BaseModel, ValidationError

from driftd.cli import files
from driftd.cli.draft.file import survey_file
from driftd.cli.draft.plan import make_plan
from driftd.cli.draft.text import Placeholder, write
from driftd.cli.draft.topic import survey_topic
from driftd.config.decoding import Decoding, Envelope, SchemaRegistry
from driftd.config.schema import Kafka
from driftd.decode import Unavailable
from driftd.errors import InputError

Model = TypeVar("Model", bound=BaseModel)

FOR_FILES = {"envelope", "rows_at"}
MECHANISMS = ["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"]

_file = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("path", metavar="[FILE]", type=files.data_path, required=False)
@click.option("--kafka", metavar="SERVERS", help="Bootstrap servers, as host:port with commas between.")
@click.option("--topic", metavar="TOPIC", help="The topic to read.")
@click.option("--tls/--no-tls", default=None, help="Implied by --ca-file and --cert-file.")
@click.option("--ca-file", type=_file, help="Default: the system's authorities.")
@click.option("--cert-file", type=_file, help="A client certificate.")
@click.option("--key-file", type=_file, help="Its key. A password for it goes in KAFKA_KEY_PASSWORD.")
@click.option("--username", metavar="NAME", help="For SASL. The password goes in KAFKA_PASSWORD.")
@click.option(
    "--sasl-mechanism", type=click.Choice(MECHANISMS, case_sensitive=False), help=f"Default: {MECHANISMS[0]}."
)
@click.option("--api-version", metavar="X.Y", help="For a broker whose version cannot be detected.")
@click.option("--schema-registry", metavar="URL", help="A bearer token for it goes in SCHEMA_REGISTRY_TOKEN.")
@click.option("--registry-username", metavar="NAME", help="The password goes in SCHEMA_REGISTRY_PASSWORD.")
@click.option("--registry-ca-file", type=_file, help="Default: the system's authorities.")
@click.option("--schema-file", type=_file, help="An .avsc or .proto file, instead of a registry.")
@click.option("--message-type", metavar="NAME", help="Which message of the .proto file.")
@click.option("--envelope", type=click.Choice(get_args(Envelope), case_sensitive=False), help="Default: detected.")
@click.option("--rows-at", metavar="PATH", help="The field of a message that holds its records.")
@click.option("--time-field", metavar="FIELD", help="Default: detected.")
def command(path: str | None, time_field: str | None, **options: Any) -> None:
    """Print a config drafted from the records in FILE, or in a topic. It runs unedited, and holds no secret.

    \b
    driftd init --kafka localhost:9092 --topic payments > driftd.yaml
    driftd init payments.parquet > driftd.yaml

    Nothing is written to Kafka, and no consumer group is joined.
    """
    options = {name: value.absolute() if isinstance(value, Path) else value for name, value in options.items()}
    decoding = _given(**{key: options[key] for key in ("schema_file", "message_type", "envelope", "rows_at")})
    if path:
        if misplaced := sorted(_given(**options).keys() - FOR_FILES):
            raise click.UsageError(f"--{misplaced[0].replace('_', '-')} is for a topic, not for FILE")
        kafka, survey = None, survey_file(path, _checked(Decoding, decoding), time_field)
    elif options["kafka"] and options["topic"]:
        kafka, registry = _kafka(options), _registry(options)
        reach = {"schema_registry": _checked(SchemaRegistry, registry)} if registry else {}
        try:
            survey = survey_topic(_checked(Kafka, kafka), decoding | reach)
        except Unavailable as problem:
            raise InputError(str(problem)) from None
        survey.decoding |= _given(schema_registry=registry)
    else:
        raise click.UsageError("give FILE, or --kafka and --topic")
    click.echo(write(survey, make_plan(survey, time_field), kafka).encode(), nl=False)


def _kafka(options: dict[str, Any]) -> dict[str, Any]:
    tls: Any = _given(**{key: options[key] for key in ("ca_file", "cert_file", "key_file")})
    if options["cert_file"] and "KAFKA_KEY_PASSWORD" in os.environ:
        tls["key_password"] = _secret("KAFKA_KEY_PASSWORD")
    if tls and options["tls"] is False:
        raise click.UsageError("--no-tls does not go with certificate files")
    sasl = None
    if options["sasl_mechanism"] and not options["username"]:
        raise click.UsageError("--sasl-mechanism needs --username")
    if options["username"]:
        mechanism = options["sasl_mechanism"] or MECHANISMS[0]
        sasl = {"mechanism": mechanism, "username": options["username"], "password": _secret("KAFKA_PASSWORD")}
        if mechanism == "PLAIN" and not tls and options["tls"] is None:
            raise click.UsageError("SASL PLAIN sends the password as it is: add --tls, or --no-tls if you mean it")
    return _given(
        bootstrap_servers=options["kafka"],
        topics=[options["topic"]],
        tls=tls or options["tls"],
        sasl=sasl,
        api_version=options["api_version"],
    )


def _registry(options: dict[str, Any]) -> dict[str, Any] | None:
    username, ca_file = options["registry_username"], options["registry_ca_file"]
    if not options["schema_registry"]:
        return None
    has_token = not username and os.environ.get("SCHEMA_REGISTRY_TOKEN")
    return _given(
        url=options["schema_registry"],
        username=username,
        password=_secret("SCHEMA_REGISTRY_PASSWORD") if username else None,
        token=_secret("SCHEMA_REGISTRY_TOKEN") if has_token else None,
        tls=ca_file and {"ca_file": ca_file},
    )


def _given(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}


def _secret(variable: str) -> Placeholder:
    if variable not in os.environ:
        raise InputError(f"put the password in the environment variable {variable}")
    return Placeholder(variable)


def _checked(model: type[Model], keys: dict[str, Any]) -> Model:
    def revealed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: revealed(inner) for key, inner in value.items()}
        return os.environ[value] if isinstance(value, Placeholder) else value

    try:
        return model.model_validate(revealed(keys))
    except ValidationError as error:
        problem = error.errors()[0]
        place = problem["loc"][0] if problem["loc"] else model.__name__
        raise InputError(f"{place}: {problem['msg'].removeprefix('Value error, ')}") from None
