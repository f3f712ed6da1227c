def validate(check: object) -> None:
    raise ValueError("is not supported yet")
