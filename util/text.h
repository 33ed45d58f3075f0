/* Names are arbitrary bytes. These write them, and numbers, in the forms that outputs share. */
#ifndef UTIL_TEXT_H
#define UTIL_TEXT_H

#include <regex.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "util/error.h"

/* For a terminal or a line-based format: controls and bytes that are not UTF-8 become \xHH. */
void put_visible(FILE *out, const char *s);
/* The same, and the ASCII characters in also become \xHH too. */
void put_visible_except(FILE *out, const char *s, const char *also);
enum { BYTE_VALUES = 256 };
/* As put_visible, but an ASCII character that has a replacement is written as that. */
void put_replaced(FILE *out, const char *s, const char *const replacements[BYTE_VALUES]);
/* What put_visible writes, in memory from malloc. */
char *visible_copy(const char *s);
char *visible_copy_except(const char *s, const char *also);
/* The number of characters that put_visible writes. */
int visible_width(const char *s);
/* A TSV field: \t, \n, \r and \\, and \xHH for the other controls. */
void put_tsv(FILE *out, const char *s);
/* A quoted JSON string, safe inside a <script>. A byte that is not UTF-8 reads as \xHH. */
void put_json(FILE *out, const char *s);

enum { NUMBER_MAX = 48 };
/* As "%.*f" for up to 9 decimals, but quicker. Returns the length. */
int format_fixed(char text[NUMBER_MAX], double value, int decimals);
/* Fixed notation with up to 9 decimals, or more where fewer would not read back as value. */
int format_exact(char text[NUMBER_MAX], double value);
/* In B, KB, MB, GB or larger units, each 1000 times the last. */
int format_bytes(char text[NUMBER_MAX], double bytes);
int format_count(char text[NUMBER_MAX], uint64_t value);

/* The part of path after its last slash. */
const char *base_name(const char *path);
bool starts_with(const char *s, const char *prefix);
bool ends_with(const char *s, const char *suffix);

/* Option values. Each failure names the option and what it takes. */
bool parse_number(const char *option, const char *text, double low, double high, double *value,
		  struct error *e);
bool parse_count(const char *option, const char *text, uint64_t low, uint64_t high, uint64_t *value,
		 struct error *e);
/* A number of seconds, or one with the unit ms, s, m or h. */
bool parse_duration(const char *option, const char *text, uint64_t *ns, struct error *e);
/* The position of text among choices, which are separated by "|". */
bool parse_choice(const char *option, const char *text, const char *choices, int *position,
		  struct error *e);
/* Replaces *regex, which may be NULL, with an extended regular expression. */
bool parse_regex(const char *option, const char *text, regex_t **regex, struct error *e);
bool regex_matches(const regex_t *regex, const char *s);
void regex_destroy(regex_t *regex);

#endif
