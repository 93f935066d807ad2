"""Studio's addresses, and what answers each."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from chit.base.errors import ChitError, UsageError
from chit.base.json_values import Json
from chit.compiler.compile import Compiler
from chit.runtime.record.run import Run
from chit.runtime.record.store import Store
from chit.surfaces.studio import forks, jobs, lists, patch, routines, runs, stats, steps, topology
from chit.surfaces.studio.deciding.desk import Decision, Desk
from chit.surfaces.studio.query import Query
from chit.surfaces.studio.texts import excerpt, problem, showable
from chit.views.run import RunView
from chit.views.run_cache import RunCache
from chit.views.run_index import RunIndex
from chit.views.waiting import Inbox

Answer = Callable[[Query], Any]
_MOST_KEPT_OF_A_RUN = 20


def studio_app(cwd: Path, use_global: bool) -> Starlette:
    store, cache = Store.at(cwd), RunCache()
    index, inbox, desk = RunIndex(store, cache), Inbox(store, cache), Desk(cwd, use_global)
    threading.Thread(target=index.warm_up, daemon=True).start()

    def run(query: Query) -> Run:
        return store.find(query.id)

    def compiler() -> Compiler:
        return Compiler(cwd, use_global=use_global)

    def of_run(spell: Callable[[RunView, Query], Any]) -> Answer:
        """What is said of a run that lies still is kept, so that asking again costs nothing."""
        kept: WeakKeyDictionary[RunView, dict[Query, Response]] = WeakKeyDictionary()

        def answer(query: Query) -> Response:
            with cache.current(run(query)) as view:
                said = kept.setdefault(view, {})
                if response := said.get(query):
                    return response
                if len(said) > _MOST_KEPT_OF_A_RUN:
                    said.clear()
                return said.setdefault(query, _response(spell(view, query)))

        return answer

    def what_next(query: Query) -> Json:
        with cache.current(run(query)) as view:
            return runs.what_next(desk, view)

    answers: dict[str, Answer] = {
        "config": lambda _: routines.config(compiler()),
        "routines": lambda _: routines.listing(compiler()),
        "routines/{id}": lambda q: routines.detail(compiler(), q.id),
        "stats": lambda q: stats.chart(store, index.current(), q.since),
        "waiting": lambda q: lists.waiting(store, cache, inbox.waiting(index.current()), q.start),
        "runs": lambda q: lists.runs(store, cache, index.current(), q.filter, q.start),
        "runs/{id}": of_run(lambda view, _: runs.overview(view)),
        "runs/{id}/details": of_run(lambda view, _: runs.details(view)),
        "runs/{id}/output": of_run(lambda view, _: excerpt(view.run, view.output or "")),
        "runs/{id}/steps": of_run(lambda view, q: steps.timeline(view, q.start, q["step"])),
        "runs/{id}/step": of_run(lambda view, q: steps.detail(view, q["step"])),
        "runs/{id}/fork": of_run(lambda view, q: forks.page(view, q["fork"], q["only"], q.start)),
        "runs/{id}/patch": of_run(lambda view, q: patch.of_run(view, q["at"])),
        "runs/{id}/next": what_next,
        "runs/{id}/program": lambda q: topology.describe(run(q).program()),
        "diff": lambda q: patch.between(store.root, q.trees, q["at"]),
        "plans": lambda q: lists.jobs(store, inbox, "plan", q.start),
        "batches": lambda q: lists.jobs(store, inbox, "batch", q.start),
        "jobs/{id}": lambda q: jobs.overview(desk, q.id, q.start),
        "preview/{id}": lambda q: desk.preview(q.id, q["command"], q["seen"]),
    }

    async def decide(request: Request) -> Response:
        body, id = await request.body(), request.path_params["id"]
        return await run_in_threadpool(_answered, lambda: desk.decide(id, Decision.read(body)))

    return Starlette(
        routes=[
            *(Route(f"/api/{path}", _endpoint(each)) for path, each in answers.items()),
            Route("/api/decide/{id}", decide, methods=["POST"]),
            Mount("/", StaticFiles(packages=[(__package__, "static")], html=True)),
        ]
    )


def _endpoint(answer: Answer) -> Callable[[Request], Response]:
    return lambda request: _answered(lambda: answer(Query.of(request)))


def _answered(answer: Callable[[], Any]) -> Response:
    try:
        given = answer()
    except (ChitError, OSError) as error:
        return _response(problem(error), 400 if isinstance(error, UsageError) else 409)
    return given if isinstance(given, Response) else _response(given)


def _response(value: Any, status: int = 200) -> Response:
    return JSONResponse(showable(value), status)
