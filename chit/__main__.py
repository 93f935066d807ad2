"""Where the `chit` command starts."""

import atexit
import gc


def main() -> None:
    # Start-up makes many objects and little garbage, and at exit none is worth collecting.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from chit.surfaces.cli import app

    app.main()


if __name__ == "__main__":
    main()
