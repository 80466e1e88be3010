"""All that the daemon writes: the database first, then the alert log, then the published summary."""

from collections import deque
from contextlib import suppress
from dataclasses import replace

from nightround.bundle.load import Bundle
from nightround.engine.engine import ClosedPool, Engine
from nightround.report.alert_log import AlertLog, tell_journal
from nightround.report.code import encode
from nightround.report.lease import Lease
from nightround.report.paper import paper_reading
from nightround.report.published import Published, read_if_whole, write_published
from nightround.report.wording import alert_sentence
from nightround.service.settings import Settings
from nightround.service.state.counters import SessionCounters
from nightround.store.database import Store, StoreError
from nightround.store.rows import Device
from nightround.vocabulary import Cause, Level

MAX_UNSAVED_POOLS = 10_000  # past this, a disk that stays full costs detail; the totals keep every session


class StateWriter:
    def __init__(self, settings: Settings, bundle: Bundle, *, memory_locked: bool) -> None:
        self._log = AlertLog(settings.state)
        self._settings = settings
        self._memory_locked = memory_locked
        self._store = Store(settings.state, bundle.manifest)
        self._pools: deque[ClosedPool] = deque(maxlen=MAX_UNSAVED_POOLS)
        self._batches: set[str] = set()
        self._announcements: list[tuple[str, Level | None]] = []
        self._troubles: set[str] = set()

        device, snapshot = self._store.load()
        earlier = read_if_whole(settings.state)
        self._device = device or Device()
        self._serial = self._published_serial = max(self._device.serial, earlier.serial if earlier else 0)
        self._content = ""
        self._lease = Lease(settings.state)
        self.counters = SessionCounters(Engine(bundle, snapshot), self._device)
        if earlier and not device and not self._store.set_aside:
            self._lose_history("The database was missing or empty.")
        if device and device.bundle != bundle.manifest.digest:
            name = f"{bundle.manifest.name} {bundle.manifest.tag}"
            self.announce(f"The bundle is now {name}. The history of the earlier one is kept.")

    def save(self) -> bool:
        """Whether the database took it. Any failure is shown, and the heartbeat tries again."""
        if self._lease.lapsed:
            self.was_seen_down()
        self._report_damage()
        published = self._compose()
        stored = self._store_state()
        if not stored:
            self.counters.blind(Cause.CANNOT_SAVE)
            published = self._compose()
        while self._announcements:
            self._log.write(*self._announcements.pop(0))
        self._log.flush()
        self._publish(published)
        self.counters.changed = bool(self._store.set_aside)
        return stored

    def announce(self, sentence: str, level: Level | None = None) -> None:
        """It is logged at the next save, after any alarm that came before it."""
        self._take_news()
        self._announcements.append((sentence, level))

    def was_seen_down(self) -> None:
        """The code for a stopped daemon may have been written down, so its serial is spent."""
        if self._published_serial and self._serial <= self._published_serial + 1:
            self._serial, self._content = self._published_serial + 1, ""
            self.counters.changed = True

    def heartbeat(self) -> None:
        if self._troubles or self._lease.lapsed or self.counters.silent_hours != self._device.silent_hours:
            self.save()
        else:
            with suppress(OSError):
                self._lease.renew()

    def has_batch(self, fingerprint: str) -> bool:
        return fingerprint in self._batches or self._store.has_batch(fingerprint)

    def remember_batch(self, fingerprint: str) -> None:
        self._batches.add(fingerprint)

    def merge_old_pools(self) -> None:
        with suppress(StoreError):  # a lasting fault shows at the next save
            self._store.merge_old_pools()

    def close(self) -> None:
        self._lease.close()
        self._store.close()

    def _report_damage(self) -> None:
        while self._store.set_aside:
            self._lose_history(f"The database was damaged, and is kept as {self._store.set_aside.pop()}.")

    def _lose_history(self, how: str) -> None:
        self.announce(f"{how} A new one has been started.", Level.WATCH)
        self.counters.blind(Cause.HISTORY_LOST)

    def _take_news(self) -> None:
        news = self.counters.engine.take_news()
        self._pools.extend(news.pools)
        self._announcements += [(alert_sentence(alarm), alarm.level) for alarm in news.alarms]

    def _compose(self) -> Published:
        self._take_news()
        counters, settings, summary = self.counters, self._settings, self.counters.engine.summary()
        reading = paper_reading(summary, device=settings.device, serial=0, running=True)
        if (content := encode(reading)) != self._content:
            self._serial, self._content = self._serial + 1, content
        down = paper_reading(summary, device=settings.device, serial=self._serial + 1, running=False)
        return Published(
            device=settings.device,
            serial=self._serial,
            code=encode(replace(reading, serial=self._serial)),
            code_when_down=encode(down),
            bundle=counters.engine.bundle.folder,
            socket=settings.socket,
            idle_after=settings.idle_after,
            memory_locked=self._memory_locked,
            application_seen=counters.application_seen,
            connections_cut=counters.connections_cut,
            tests=counters.tests,
            summary=summary,
        )

    def _store_state(self) -> bool:
        engine = self.counters.engine
        self._device = Device(
            serial=self._serial,
            bundle=engine.bundle.manifest.digest,
            application_seen=self.counters.application_seen,
            silent_hours=self.counters.silent_hours,
        )
        try:
            self._store.save(self._device, engine.snapshot(), self._pools, self._batches)
        except StoreError as error:
            self._note_trouble("database", str(error))
            return False
        self._pools.clear()
        self._batches.clear()
        self._note_trouble("database", None)
        return True

    def _publish(self, published: Published) -> None:
        """A summary that cannot be renewed must not pass for current, so the lease goes with it."""
        try:
            write_published(self._settings.state, published)
            self._published_serial = published.serial
            self._lease.renew()
        except OSError as error:
            self._note_trouble("summary", f"The summary cannot be published: {error.strerror}.")
            with suppress(OSError):
                self._lease.give_up()
        else:
            self._note_trouble("summary", None)

    def _note_trouble(self, part: str, trouble: str | None) -> None:
        if trouble and part not in self._troubles:
            self._troubles.add(part)
            tell_journal(trouble, Level.WATCH)
        elif not trouble and part in self._troubles:
            self._troubles.remove(part)
            tell_journal(f"The {part} can be written again.")
