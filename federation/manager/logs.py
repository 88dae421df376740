"""Logs on standard error: JSON, or coloured lines on a terminal."""

import logging
import sys

import structlog
from structlog.typing import Processor


def configure_logs(level: str) -> None:
    # Tracebacks are plain, because rich ones show local variables, which may hold Secrets.
    shared: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    render: Processor = (
        structlog.dev.ConsoleRenderer(
            exception_formatter=structlog.dev.plain_traceback, repr_native_str=True
        )
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer(default=str)
    )
    structlog.configure(
        processors=[*shared, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )

    # Libraries stay at warning whatever our level: their debug lines can quote requests.
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(render, foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("asyncio").addFilter(_should_log)


def _should_log(record: logging.LogRecord) -> bool:
    """Drops uvloop's error on flushing TLS to a reset socket. The request reports the reset."""
    error = record.exc_info[1] if record.exc_info else None
    return not (
        record.getMessage().startswith("Fatal error on SSL protocol")
        and isinstance(error, RuntimeError)
        and "the handler is closed" in str(error)
    )
