#include "bitspike/layers/equations/tokens.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <limits>
#include <set>

#include "bitspike/core/error.hpp"

namespace bitspike::detail {
namespace {

constexpr std::size_t most_text_bytes = 20'000, most_name_letters = 64, shown_letters = 60;
constexpr std::string_view blanks = " \t\f";

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_in_name(char letter) {
  const int lower = letter | 0x20;
  return is_digit(letter) || letter == '_' || (lower >= 'a' && lower <= 'z');
}

std::string_view number_at(std::string_view rest) {
  const bool is_hex = rest.starts_with("0x") || rest.starts_with("0X");
  std::size_t size = 1;
  const auto signs_exponent = [&] {
    return !is_hex && (rest[size] == '+' || rest[size] == '-') && (rest[size - 1] | 0x20) == 'e';
  };
  while (size < rest.size() && (is_in_name(rest[size]) || rest[size] == '.' || signs_exponent()))
    ++size;
  return rest.substr(0, size);
}

}  // namespace

Tokens::Tokens(const char* title, std::string_view source) : title_(title), source_(source) {
  if (source.size() > most_text_bytes)
    fail(title, " has ", source.size(), " bytes, past the limit of ", most_text_bytes);
  if (const std::size_t zero = source.find('\0'); zero != std::string_view::npos)
    fail(title, " has a zero byte at ", zero);
  std::size_t line = 0, indent = 0;
  int open = 0;
  const auto in_statement = [&] {
    return !tokens_.empty() && tokens_.back().kind != Token::Kind::line_end;
  };
  for (std::size_t at = 0; (at = source.find_first_not_of(blanks, at)) < source.size();) {
    const std::string_view rest = source.substr(at);
    if (rest[0] == '#') {
      at = source.find_first_of("\r\n", at);
    } else if (rest.starts_with("\\\n") || rest.starts_with("\\\r\n")) {
      at = source.find('\n', at) + 1;
    } else if (rest[0] == '\n' || rest[0] == '\r') {
      if (open <= 0 && in_statement())
        tokens_.push_back({Token::Kind::line_end, rest.substr(0, 0), indent});
      line = ++at;
    } else {
      if (!in_statement()) indent = at - line;
      const std::string_view word = tokens_.emplace_back(read(rest, indent)).word;
      open += word == "(" ? 1 : word == ")" ? -1 : 0;
      at += word.size();
    }
  }
  const std::string_view last = tokens_.empty() ? source : tokens_.back().word;
  if (in_statement()) tokens_.push_back({Token::Kind::line_end, last.substr(last.size()), indent});
  tokens_.push_back({Token::Kind::end, last.substr(last.size()), 0});
}

Token Tokens::read(std::string_view rest, std::size_t indent) const {
  if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) {
    const std::string_view word = number_at(rest);
    return {Token::Kind::number, word, indent, number_of(word)};
  }
  if (is_in_name(rest[0])) {
    const auto size = std::ranges::find_if_not(rest, is_in_name) - rest.begin();
    return {Token::Kind::name, rest.substr(0, size), indent};
  }
  for (const std::string_view symbol :
       {"//=", "<<=", ">>=", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "+=", "-=", "*=",
        "/=",  "+",   "-",   "*",  "/",  "<",  ">",  "=",  "(",  ")",  ",",  ";",  ":"}) {
    if (rest.starts_with(symbol))
      return {Token::Kind::symbol, rest.substr(0, symbol.size()), indent};
  }
  const bool is_printable = rest[0] > ' ' && rest[0] <= '~';
  refuse(rest.substr(0, 1), is_printable ? text("'", rest[0], "' is not part of the language")
                                         : "only ASCII can stand outside a comment");
}

double Tokens::number_of(std::string_view word) const {
  std::string digits(word);
  std::erase(digits, '_');
  const char* end = digits.data() + digits.size();
  const bool is_hex = digits.size() > 1 && (digits[1] | 0x20) == 'x' && digits[0] == '0';
  std::uint32_t whole = 0;
  double number = 0;
  const auto [stop, error] = is_hex ? std::from_chars(digits.data() + 2, end, whole, 16)
                                    : std::from_chars(digits.data(), end, number);
  if (stop != end) refuse(word, "this is not a number");
  if (error != std::errc() || number > std::numeric_limits<float>::max())
    refuse(word, "this number is out of range");
  return is_hex ? whole : number;
}

void Tokens::refuse(std::string_view word, const std::string& reason) const {
  const auto at = static_cast<std::size_t>(word.data() - source_.data());
  const std::string_view before = source_.substr(0, at);
  const std::size_t line = before.rfind('\n') + 1, column = at - line;
  const std::size_t first = at - std::min(column, shown_letters);
  const std::size_t end = std::min(source_.find_first_of("\r\n", at), at + shown_letters);
  std::string shown(source_.substr(first, end - first));
  for (char& letter : shown)
    letter = letter == '\t' ? ' ' : letter < ' ' || letter > '~' ? '?' : letter;
  fail(title_, ", line ", std::ranges::count(before, '\n') + 1, ", column ", column + 1, ": ",
       reason, "\n    ", shown, "\n    ", std::string(at - first, ' '),
       std::string(std::clamp<std::size_t>(word.size(), 1, shown_letters), '^'));
}

bool is_keyword(std::string_view word) {
  static const std::set<std::string_view> keywords{
      "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
      "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
      "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
      "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};
  return keywords.contains(word);
}

std::optional<std::string> why_no_name(std::string_view word) {
  // A variable is recorded under its name, beside these.
  static const std::set<std::string_view> signals{
      "bits",          "counts", "cycle_counts", "levels", "output", "rail_counts",
      "second_levels", "spikes", "streams",      "sums",   "tallies"};
  if (word.empty() || word.size() > most_name_letters || is_digit(word[0]) ||
      !std::ranges::all_of(word, is_in_name)) {
    return text("a name is 1 to ", most_name_letters,
                " ASCII letters, digits and underscores, and starts with no digit; '",
                word.size() > most_name_letters ? "..." : word, "' is not");
  }
  if (is_keyword(word)) return text("'", word, "' is a keyword of Python");
  if (signals.contains(word))
    return text("'", word, "' is the name of a signal that layers record");
  return {};
}

}  // namespace bitspike::detail
