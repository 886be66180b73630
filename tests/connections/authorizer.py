"""A broker with Kafka's own authorizer, and users who start with no rights."""

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from harness import free_port, pipe, secret, secret_ref, unique
from harness.brokers import Brokers

USERS = [f"user{n}" for n in range(80)]


class GuardedBroker(Brokers):
    """`address` is open to the test. Whoever logs in at `guarded` may do only what an ACL allows."""

    def __init__(self, folder, host):
        self.guarded, self.unused = f"{host}:{free_port(host)}", list(USERS)
        logins = " ".join(f'user_{user}="password"' for user in USERS)
        settings = {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.guarded.plain.sasl.jaas.config": (
                f"org.apache.kafka.common.security.plain.PlainLoginModule required {logins};"
            ),
        }
        super().__init__(folder, host, 1, {"GUARDED": ("SASL_PLAINTEXT", self.guarded)}, settings)


class User:
    """Begins with no permission at all."""

    def __init__(self, broker, penstock):
        self.broker, self.penstock, self.name, self.group = broker, penstock, broker.unused.pop(), unique("group")
        self.credentials = secret("login", username=self.name, password="password")

    def grant(self, operation, kind, name):
        self._change(self.broker.admin.create_acls, AclBinding, operation, kind, name)

    def revoke(self, operation, kind, name):
        self._change(self.broker.admin.delete_acls, AclBindingFilter, operation, kind, name)

    def may_read(self, *topics):
        self.grant("Read", "group", self.group)
        for topic in topics:
            self.grant("Read", "topic", topic)

    def block(self, protocol="classic"):
        """The `kafka` block for this user, which needs `credentials` beside it."""
        login = {part: secret_ref("login", part) for part in ("username", "password")}
        kafka = {"bootstrapServers": self.broker.guarded, "tls": {"enabled": False}, "auth": {"plain": login}}
        return kafka | {"properties": {"group.protocol": protocol}}

    def run(self, topics, sink, protocol="classic", **spec):
        manifest = pipe(topics, sink, source={"kafka": self.block(protocol)}, **spec)
        return self.penstock.run(manifest, self.credentials, group=self.group)

    def _change(self, call, binding, operation, kind, name):
        resource = (ResourceType[kind.upper()], name, ResourcePatternType.LITERAL)
        acl = binding(
            *resource,
            f"User:{self.name}",
            "*",
            AclOperation[operation.upper().replace("CONFIGS", "_CONFIGS")],
            AclPermissionType.ALLOW,
        )
        call([acl])[acl].result(60)
