// Package wal makes records durable and replays them. It knows nothing of what they mean.
//
// # Steps
//
// [Log.Append] gives a record the next LSN. A small one is checksummed on the spot; others are
// checksummed and compressed by a pool. Each is queued when ready, so the files may be out of LSN order.
// One writer takes all that is queued, writes it as a group, and has it synced in the background about
// 200 ms later. Every record carries the safe LSN as of its writing.
//
// [Log.Checkpoint] goes through the same queue, behind all earlier appends. The writer syncs and ends
// the current segment, replaces the checkpoint file, and deletes the segments that it covers.
//
// When a write finds no room, the writer holds that append and all later ones, has [Options.Free]
// called, and tries again. Checkpoints pass the held appends, and write from the reserve.
//
// [Open] restores the checkpoint, collects the skip records from the heads of the segments, and reads
// the segments once, applying each record when its turn comes. Of a record that is early it remembers
// only the place. If anything follows the last whole transaction, it writes a new skip record.
//
// # Invariants
//
//  1. LSNs rise by one in call order. The LSN of a record that can still be read is never used again.
//  2. Every LSN up to a stored safe LSN was synced, checkpointed or skipped before that was written.
//     So a hole at or below a safe LSN is damage, and a hole above all of them is a crash's torn tail.
//  3. Replay applies records in LSN order, and none past a hole.
//  4. A skip record voids the LSNs between the last whole transaction and its own. Since it takes an LSN,
//     losing it leaves a hole: later records can never continue a transaction that it cut off.
//  5. What replay keeps is synced before Open returns, so a second replay gives the same transactions.
//  6. A segment is deleted only when a durable checkpoint covers all its LSNs. The one exception is a
//     checkpoint too large for the reserve, which takes the room of the segments that it is about to
//     cover. A crash just then reopens the log at the older checkpoint, with a hole after it.
//  7. A record's Done is called exactly once, without a lock held and without waiting for a sync.
//  8. Only the writer touches the files, apart from one background sync at a time. A failed sync of a
//     segment is never tried again, whatever its cause: the system may have dropped the data.
//
// # Disk format
//
// The directory holds segments, named 0000000001.wal and upwards, and one file named checkpoint, which
// is replaced by renaming. Numbers are little-endian, and checksums are CRC-32C. Each file begins with a
// header whose layout no version may change:
//
//	+--------------+-------------+-----------+---------------------+
//	| TAILRWAL (8) | version (2) | flags (2) | CRC of these 12 (4) |
//	+--------------+-------------+-----------+---------------------+
//
// Flag 1 says that a checkpoint existed when the file was made. Frames follow; (v) is a uvarint:
//
//	+----------------+----------+-----------------+------------+---------+----------------+---------+
//	| header CRC (4) | kind (1) | payload CRC (4) | length (v) | LSN (v) | LSN - safe (v) | payload |
//	+----------------+----------+-----------------+------------+---------+----------------+---------+
//
// The header CRC covers the fields after it, and is seeded with the segment's number and the frame's
// offset. So the reader can search for the next frame after a bad one, and will not take a copy of a
// frame inside a payload for it.
//
//	kind  frame
//	1     record; plus 0x10 if it ends a transaction, plus 0x20 if it is compressed
//	2     skip: voids the LSNs above its safe LSN and below its own; only ever first in a segment
//	3     seal: written by Close, to carry the safe LSN of the last records
//	4     checkpoint: the only frame of its file; the payload is the state as of its LSN
//
// A compressed payload is a row of S2 blocks, each of at most 128 KiB before compression:
//
//	+------------+-------+------------+-------+--
//	| length (4) | block | length (4) | block | …
//	+------------+-------+------------+-------+--
package wal
