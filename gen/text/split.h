// The ways in which BPE tokenizers split a text into words, within which tokens are then merged.
#pragma once

// Gives the end of the word that `text` starts with. The text is UTF-8, and not empty.
typedef const char *Splitter(const char *text);

// The pattern of the ByteLevel pre-tokenizer.
Splitter split_gpt2;

// Sets apart each digit, or each run of them.
Splitter split_digits, split_numbers;

// The splitter that does what a regular expression does. NULL unless it is that of GPT-2, Llama 3
// or Qwen2.
Splitter *split_find(const char *pattern);
