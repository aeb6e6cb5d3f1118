"""TLS settings for a connection that driftd opens."""

import ssl
from typing import Any, Self

from pydantic import FilePath, SecretStr, model_validator

from driftd.config.settings import Strict
from driftd.errors import InputError


class Tls(Strict):
    ca_file: FilePath | None = None  # default: the system's authorities
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    key_password: SecretStr | None = None
    check_hostname: bool = True

    @model_validator(mode="after")
    def _key_has_certificate(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    def context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise InputError(f"tls.ca_file: cannot load {self.ca_file} as PEM certificates: {error.strerror}") from None
        context.check_hostname = self.check_hostname
        if self.cert_file:
            password = self.key_password.get_secret_value() if self.key_password else ""  # None would prompt
            try:
                context.load_cert_chain(self.cert_file, self.key_file, password)
            except OSError as error:
                cause = f"check that it is PEM, and key_file and key_password: {error.strerror}"
                raise InputError(f"tls.cert_file: cannot load {self.cert_file}; {cause}") from None
        return context

    def pool_options(self) -> dict[str, Any]:
        """For urllib3, which checks the name itself whatever the context says."""
        return {"ssl_context": self.context(), "assert_hostname": None if self.check_hostname else False}
