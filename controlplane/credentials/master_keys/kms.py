"""A master key in AWS KMS. boto3 finds the credentials and the endpoint as it does for any program."""

import re
from functools import cache
from typing import Any

from controlplane.credentials.master_keys.protocol import Damaged, KeyServiceDown, Wrapped

PREFIX = "kms:"
_NOT_ITS_CIPHERTEXT = ("InvalidCiphertextException", "IncorrectKeyException")
_PASSING = ("ThrottlingException", "LimitExceededException")


class KmsKey:
    is_remote = True

    def __init__(self, key_id: str) -> None:
        self._key_id = key_id

    def wrap(self, data_key: bytes, owner: str) -> Wrapped:
        answer = self._call("encrypt", owner, Plaintext=data_key)
        # The key's own ARN, since an alias can come to mean another key.
        return Wrapped(PREFIX + answer["KeyId"], answer["CiphertextBlob"])

    def unwrap(self, wrapped: bytes, owner: str) -> bytes:
        if not wrapped:
            raise Damaged
        return bytes(self._call("decrypt", owner, CiphertextBlob=wrapped)["Plaintext"])

    def _call(self, operation: str, owner: str, **arguments: bytes) -> Any:
        try:
            import boto3  # noqa: F401
            from botocore.exceptions import BotoCoreError, ClientError, ConnectionError, HTTPClientError
        except ImportError:
            raise KeyServiceDown(
                "The master key is in AWS KMS, which takes boto3. Install Shiftboss with its `kms` extra."
            ) from None
        region = re.match(r"arn:[\w-]+:kms:([\w-]+):", self._key_id)
        try:
            call = getattr(_client(region and region[1]), operation)
            return call(KeyId=self._key_id, EncryptionContext={"shiftboss:owner": owner}, **arguments)
        except ClientError as error:
            code, status = error.response["Error"].get("Code"), error.response["ResponseMetadata"]["HTTPStatusCode"]
            if code in _NOT_ITS_CIPHERTEXT:
                raise Damaged from None
            if code in _PASSING or status >= 500:
                raise _away(code) from None
            raise KeyServiceDown(
                f"AWS KMS refuses the master key {self._key_id} ({code}). Check that the key exists and is enabled, "
                "and that this host may use kms:Encrypt and kms:Decrypt on it."
            ) from None
        except (ConnectionError, HTTPClientError) as error:
            raise _away(type(error).__name__) from None
        except (BotoCoreError, ValueError) as error:
            _client.cache_clear()  # A client that found no credentials never looks again.
            raise KeyServiceDown(
                f"Cannot ask AWS KMS for the master key ({str(error).rstrip('.')}). "
                "Check this host's AWS credentials, and that SHIFTBOSS_KMS_KEY_ID is a whole ARN."
            ) from None


def _away(cause: str) -> KeyServiceDown:
    return KeyServiceDown(f"AWS KMS, which holds the master key, does not answer ({cause}). Try again shortly.")


@cache
def _client(region: str | None) -> Any:
    import boto3
    from botocore.config import Config

    config = Config(connect_timeout=3, read_timeout=5, retries={"mode": "standard", "total_max_attempts": 2})
    # A session of its own, since threads cannot share one.
    return boto3.Session().client("kms", region_name=region, config=config)
