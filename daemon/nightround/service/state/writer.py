"""All that the daemon writes: the database first, then the alert log, then the published summary."""

import time
from collections import deque
from contextlib import suppress
from dataclasses import replace

from nightround.bundle.load import Bundle
from nightround.engine.engine import Engine
from nightround.engine.summary import Summary
from nightround.report.alert_log import AlertLog, tell_journal
from nightround.report.code import encode
from nightround.report.lease import Lease
from nightround.report.paper import paper_reading
from nightround.report.published import Published, read_if_whole, write_published
from nightround.service.settings import Settings
from nightround.service.state.counters import SessionCounters
from nightround.service.state.recovery import Announcement, recover
from nightround.service.state.reserve import Reserve
from nightround.store.database import PoolRow, Store, StoreError
from nightround.store.rows import DeviceRecord
from nightround.stored import today
from nightround.vocabulary import Cause, Level

LONGEST_BETWEEN_SAVES = 900  # seconds; running time is counted only as far as it is saved
MAX_UNSAVED_POOLS = 10_000  # past this, a disk that stays full costs detail; the totals keep every session


class StateWriter:
    def __init__(self, settings: Settings, bundle: Bundle, *, memory_locked: bool) -> None:
        self._log = AlertLog(settings.state)
        self._settings = settings
        self._memory_locked = memory_locked
        self._store = Store(settings.state, bundle.manifest)
        self._pools: deque[PoolRow] = deque(maxlen=MAX_UNSAVED_POOLS)
        self._batches: set[str] = set()
        self._troubles: set[str] = set()
        self._reserve = Reserve(settings.state)
        self._saved_at = time.monotonic()

        saved, earlier = self._store.load(), read_if_whole(settings.state)
        self._engine = engine = Engine(bundle, saved.snapshot)
        self._device = device = saved.device or DeviceRecord()
        device.history.counted = saved.snapshot.counts if saved.snapshot else engine.counts
        self._announcements: list[Announcement] = list(
            recover(engine, device, saved, earlier, settings.device, self._reserve.made)
        )
        device.history.resume(engine)
        device.number, device.bundle = settings.device, bundle.manifest.digest
        self._serial = self._published_serial = max(device.serial, earlier.serial if earlier else 0)
        self._content = ""
        self._was_silent = False
        self._lease = Lease(settings.state)
        self.counters = SessionCounters(engine, device)
        self._count_day()

    def save(self) -> bool:
        """Whether the database took it. Any failure is shown, and the heartbeat tries again."""
        if self._lease.lapsed:
            self.was_seen_down()
        self._report_damage()
        self._saved_at = time.monotonic()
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

    def save_last(self) -> None:
        """Nothing in RAM outlives the daemon, so the open pools are sealed."""
        self.counters.seal()
        self._device.usage.runs[-1].cut = False
        self.save()

    def acknowledge(self, alarms: list[str]) -> list[str]:
        lowered = self.counters.acknowledge(alarms)
        self._take_news()
        self._device.history.acknowledge(alarm.name for alarm in self._engine.alarms)
        return lowered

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
        self.counters.keep_time()
        overdue = (
            time.monotonic() > self._saved_at + LONGEST_BETWEEN_SAVES or self._device.usage.date != today()
        )
        if (
            self._troubles
            or self._lease.lapsed
            or overdue
            or self._device.usage.is_silent != self._was_silent
        ):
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
            aside = self._store.set_aside.pop()
            self.announce(
                f"The database was damaged, and is kept as {aside}. A new one is started.", Level.WATCH
            )
            self.counters.blind(Cause.HISTORY_LOST)

    def _take_news(self) -> None:
        engine = self._engine
        news = engine.take_news()
        self._count_day()
        self._device.history.follow(news, engine)
        self._pools.extend(
            PoolRow(at, number, engine.cohorts[at].stored(tally)) for at, number, tally in news.pools
        )
        self._announcements += [(alarm.sentence, alarm.level) for alarm in news.alarms]

    def _count_day(self) -> None:
        if self._device.usage.date != today():
            self._device.usage.date = today()
            self._device.history.add(days=1)

    def _summary(self) -> Summary:
        self._take_news()
        self.counters.keep_time()
        summary, usage, history = self._engine.summary(), self._device.usage, self._device.history
        self._was_silent, day = usage.is_silent, history.totals.days
        unseen = any(alarm.cause for alarm in summary.alarms)
        if (
            usage.is_silent
            or unseen
            or (summary.recent and not summary.recent.trusted and not summary.alarms)
        ):
            # A silence is noticed only some days after it began.
            seen_until = usage.session_day if usage.is_silent else day - 1
            history.add(blind_days=day - max(usage.blind_day, seen_until))
            usage.blind_day = day
        return summary.model_copy(
            update={
                "silent": usage.is_silent,
                "installation": self._device.installation,
                "totals": history.totals,
                "episodes": list(history.episodes),
                "trend": list(history.trend),
            }
        )

    def _compose(self) -> Published:
        counters, settings, summary = self.counters, self._settings, self._summary()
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
            application_seen=self._device.usage.application_seen,
            wrong_form=counters.wrong_form,
            tests=counters.tests,
            summary=summary,
        )

    def _store_state(self) -> bool:
        engine, device = self._engine, self._device
        try:
            device.serial, device.reserve = self._serial, self._reserve.hold()
            self._store.save(device, engine.snapshot(), engine.everyone.meanings, self._pools, self._batches)
        except (StoreError, OSError) as error:
            self._reserve.release()
            self._note_trouble("database", f"Results cannot be saved: {error}")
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
