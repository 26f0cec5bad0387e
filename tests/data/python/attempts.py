"""What the other scripts share."""


def show(*functions):
    """Prints each function's result, or the class of what it raises."""
    for function in functions:
        try:
            print(repr(function()))
        except Exception as error:
            print("raises", type(error).__name__)
