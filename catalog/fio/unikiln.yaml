description: The distribution's fio, reading and writing a fresh volume.
program: fio
files:
  - jobs.fio:/jobs.fio
args: [--output-format=terse, --terse-version=3, --eta=never, /jobs.fio]
suite: disk
