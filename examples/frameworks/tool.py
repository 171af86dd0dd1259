"""The tool that each of these examples gates."""


def restart(service: str, replicas: int) -> str:
    """Restart a service."""
    print(f"RAN {service} {replicas}\n", end="", flush=True)
    return f"{service} was restarted."
