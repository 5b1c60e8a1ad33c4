/* Reading the records of a saved profile, one at a time.
 *
 * This layer checks the file's head, inflates its gzip stream and unpacks each protobuf record.
 * What the records mean is left to read.c. The file may come from anyone, so nothing in it is
 * trusted: the buffers have a fixed size, and inflating stops at a limit. */
#pragma once

#include "user/saved/saved.h"

#include <user/saved/saved.pb-c.h>

struct records;

/* Reads and checks the file's header. NAME is for error messages. No more than LIMIT bytes will be
 * decompressed. */
struct error *records_open(FILE *stream, const char *name, size_t limit, struct records **records);
void records_close(struct records *records);

/* Reads the next record. *RECORD is valid until the next call, and is NULL at the end of a complete
 * file. */
struct error *records_next(struct records *records, const Saved__Record **record);

/* These make the errors for a file called NAME that is damaged, or that needs more than LIMIT
 * bytes. */
struct error *saved_damaged(const char *name, const char *how);
struct error *saved_too_large(const char *name, size_t limit);
