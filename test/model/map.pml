/* SharedMap: one key in one shard. A reader and a load() run against writers that set, delete, move
 * the entry as the cleaner does, and rebuild the index. Any writer may die at any step. Blocks come
 * from one small pool, and a block that is unlinked may be freed and overwritten at once. */

#ifndef WRITES
#define WRITES 3
#endif
#ifndef DEATHS
#define DEATHS 1
#endif

#define NO_CHECK_AFTER_COPY 1
#define EPOCH_AFTER_UNLINK 2
#define ROOT_IS_NOT_CHECKED 3
#define SLOT_BEFORE_ENTRY 4
#define STAMP_ONLY_AFTERWARDS 5
#define STAMP_READ_AFTERWARDS 6
#define NO_REPAIR 7
#define ROOT_HAS_NO_SERIAL 8
#ifndef BROKEN
#define BROKEN 0
#endif

#define BLOCKS 5 /* block 0 is none */
#define ABSENT 0
#define JUNK 7 /* values are 1 to WRITES + 1 */

/* A table holds the key's slot in `first`. A segment holds an entry, whose value is in both words. */
byte first[BLOCKS], second[BLOCKS];
bool allocated[BLOCKS], listed[BLOCKS];
byte root, rootSerial, epoch, stamp, entries;
bool isOdd; /* isOdd is the low bit of the shard's version */
byte writes, deaths;

/* Only for the properties: the key's value, and a bit for each that it has had during the read. */
byte truth, possible;

#define check(name, holds) name = (holds); assert(name)
bool read_is_linearizable, load_is_never_stale, nothing_leaks, count_is_right;

inline mayDie() {
  atomic {
    if
    :: deaths < DEATHS -> deaths++; goto dead
    :: skip
    fi
  }
}

inline allocate(block) {
  d_step {
    block = 1;
    do
    :: allocated[block] -> block++
    :: else -> break
    od;
    allocated[block] = true
  }
}

inline free(block) {
  d_step { allocated[block] = false; first[block] = JUNK; second[block] = JUNK }
}

inline setSlot(segment, value) {
  if
  :: BROKEN != STAMP_ONLY_AFTERWARDS -> stamp++
  :: else
  fi;
  mayDie();
  d_step { first[root] = segment; truth = value; possible = possible | (1 << value) }
  mayDie();
  stamp = stamp + (BROKEN == STAMP_ONLY_AFTERWARDS -> 2 : 1)
}

/* Log::unlink. Once a block is off the list, a sweep after some other death may free it. */
inline unlinkSegment(segment) {
  if
  :: BROKEN != EPOCH_AFTER_UNLINK -> epoch++
  :: else
  fi;
  mayDie();
  atomic { listed[segment] = false; free(segment) }
  if
  :: BROKEN == EPOCH_AFTER_UNLINK -> epoch++
  :: else
  fi
}

inline repair() {
  atomic {
    entries = (first[root] != 0);
    for (fresh : 1 .. BLOCKS - 1) {
      if
      :: listed[fresh] && first[root] != fresh -> unlinkSegment(fresh)
      :: else
      fi
    }
    fresh = 0
  }
  stamp = stamp + stamp % 2
}

inline append(value) {
  allocate(fresh);
  mayDie();
  listed[fresh] = true;
  first[fresh] = value;
  if
  :: BROKEN == SLOT_BEFORE_ENTRY -> setSlot(fresh, value); second[fresh] = value
  :: else -> mayDie(); second[fresh] = value; setSlot(fresh, value)
  fi
}

/* The latch lets one writer in at a time, so one process stands for them all. */
proctype writers() {
  byte old, fresh, value;
next:
  if
  :: isOdd && BROKEN != NO_REPAIR -> repair()
  :: else -> isOdd = true
  fi;
  atomic {
    old = first[root];
    if
    :: writes == WRITES -> goto finished
    :: else -> writes++
    fi
  }
  if
  :: true -> /* set */
    value = writes + 1;
    append(value);
    entries = entries + (old == 0)
  :: old != 0 -> /* delete, expiry or eviction */
    setSlot(0, ABSENT);
    entries--
  :: old != 0 -> /* the cleaner moves it */
    value = first[old];
    append(value)
  :: true -> /* Index::rebuild */
    allocate(fresh);
    first[fresh] = old;
    mayDie();
    atomic {
      old = root;
      root = fresh;
      rootSerial = rootSerial + (BROKEN != ROOT_HAS_NO_SERIAL);
      free(old);
      old = 0
    }
  fi;
  if
  :: old != 0 -> unlinkSegment(old)
  :: else
  fi;
  atomic { isOdd = false; old = 0; fresh = 0; value = 0; goto next }

dead: /* the allocator frees what listBlocks() does not report */
  atomic {
    fresh = 1;
    do
    :: fresh == BLOCKS -> break
    :: else ->
      if
      :: allocated[fresh] && !listed[fresh] && fresh != root -> free(fresh)
      :: else
      fi;
      fresh++
    od;
    old = 0; fresh = 0; value = 0;
    goto next
  }

finished:
  atomic {
    check(nothing_leaks, allocated[1] + allocated[2] + allocated[3] + allocated[4] == 1 + (old != 0));
    check(count_is_right, entries == (truth != ABSENT))
  }
}

#define rootIsSame (BROKEN == ROOT_IS_NOT_CHECKED || (root == table && rootSerial == serial))

/* Lookup::isCurrent, which is two loads. */
inline retryUnlessCurrent() {
  if
  :: epoch != seenEpoch -> goto again
  :: else
  fi;
  if
  :: !rootIsSame -> goto again
  :: else
  fi
}

proctype reader() {
  byte seenStamp, seenEpoch, table, serial, segment, low, high;
  possible = 1 << truth;
  seenStamp = stamp;
again:
  seenEpoch = epoch;
  atomic { table = root; serial = rootSerial; low = 0; high = 0 }
  segment = first[table];
  retryUnlessCurrent();
  if
  :: segment != 0 && segment < BLOCKS ->
    low = first[segment];
    high = second[segment];
    if
    :: BROKEN != NO_CHECK_AFTER_COPY -> retryUnlessCurrent()
    :: else
    fi
  :: else
  fi;
  atomic { check(read_is_linearizable, segment < BLOCKS && low == high && (possible >> low) & 1) }

  /* A later load(), which believes its copy if the stamp is even and has not moved. */
  if
  :: BROKEN == STAMP_READ_AFTERWARDS -> seenStamp = stamp
  :: else
  fi;
  atomic { check(load_is_never_stale, seenStamp % 2 == 1 || stamp != seenStamp || low == truth) }
}

init {
  atomic {
    root = 1;
    first[1] = 2;
    first[2] = 1;
    second[2] = 1;
    allocated[1] = true;
    allocated[2] = true;
    listed[2] = true;
    truth = 1;
    entries = 1;
    run writers();
    run reader()
  }
}
