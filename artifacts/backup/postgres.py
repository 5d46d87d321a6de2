"""A base backup of CloudNativePG's primary, through PostgreSQL's own functions. Nothing is paused."""

from __future__ import annotations

import io
import json
import os
import re
import subprocess
import sys

import packs
import volumes

# With runc, psql's input ends when this process does, and with its session go the backup and the slot.
RUNC = ("runc", "--root=/run/containerd/runc/k8s.io", "exec")
PSQL = ("psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1", "--dbname=postgres")
# The slot keeps the WAL from the backup's start until it has been read.
START = """set statement_timeout = 0; set idle_session_timeout = 0;
select json_build_array(pg_create_physical_replication_slot('nestor_backup_' || pg_backend_pid(), true, true),
  pg_backup_start('nestor', true));"""
STOP = "select json_build_array(pg_walfile_name(lsn - 1), labelfile) from pg_backup_stop(false);"
# What pg_basebackup leaves out.
LEFT_OUT = re.compile(
    r"pgdata/(pg_wal|postmaster\.(pid|opts)|backup_label(\.old)?|tablespace_map|pg_(replslot|dynshmem|notify|serial|snapshots|stat_tmp|subtrans)/.*)"
    r"|.*/(pgsql_tmp[^/]*|pg_internal\.init[^/]*)"
)
WAL = "pgdata/pg_wal"


def ask(session: subprocess.Popen, statements: str) -> list:
    try:
        session.stdin.write(statements + "\n")
        session.stdin.flush()
    except BrokenPipeError:
        pass
    answer = session.stdout.readline()
    return json.loads(answer) if answer else sys.exit("PostgreSQL did not answer: " + " ".join(session.stderr.read().split()))


def copy(request: dict) -> None:
    folder, write = volumes.folder_of(request), sys.stdout.buffer.write
    wal_folder = volumes.folder_of(request["wal"]) + "/pg_wal" if "wal" in request else os.path.join(folder, WAL)
    packs.read_line()
    known = packs.read_line()
    containers = volumes.containers_of([request["pod"]], 'labels."io.kubernetes.container.name"=="postgres"')
    if not containers:
        sys.exit("PostgreSQL's primary is not running")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen((*RUNC, containers[0], *PSQL), text=True, **pipes) as session:
        ask(session, START)
        entries = volumes.read_changes(volumes.whole_tree(folder, LEFT_OUT.fullmatch), known, write)
        last, label = ask(session, STOP)
        first = re.search(r"\(file (\w{24})\)", label)[1]

        def is_needless(name: str) -> bool:
            is_segment = re.fullmatch(WAL + r"/\w{24}", name) and first <= name[-24:] <= last
            return not (is_segment or re.fullmatch(WAL + r"/(\w{8}\.history|archive_status|summaries)", name))

        entries.update(volumes.read_changes(volumes.walk(wal_folder, WAL + "/", is_needless), {}, write))
        # A session that still answers has kept its slot, and so the WAL.
        ask(session, "select json_build_array();")
    if any("%s/%s" % (WAL, segment) not in entries for segment in (first, last)):
        sys.exit("PostgreSQL removed WAL that the backup needs. Raise its max_slot_wal_keep_size.")
    like = {key: entries["pgdata"][key] for key in ("mode", "owner", "time")}
    text = label.encode()
    entries[WAL] = like
    entries["pgdata/backup_label"] = {**like, "mode": 0o100600, "size": len(text), "used": len(text)}
    packs.add(write, "pgdata/backup_label", entries["pgdata/backup_label"], io.BytesIO(text))
    packs.finish(entries, lastSegment=last)
