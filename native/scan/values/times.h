// A value's time, as whole microseconds since 1970 in UTC. The reference is src/native/scan/values/times.ts.
#pragma once

#include <algorithm>

#include "../cells.h"

namespace recloom {

constexpr double kMicrosPerSecond = 1e6;
constexpr int64_t kMissingTime = INT64_MIN;

// A date such as 01/02/2024 is Ambiguous where the rules do not say whether its day or its month comes first.
enum class TimeStatus { Valid, Ambiguous, Invalid };

struct CivilTime {
  int year = 0, month = 0, day = 0;
  int hour = 0, minute = 0, second = 0, micros = 0;
  int zoneMinutes = 0;  // Ahead of UTC.

  bool isValid() const {
    constexpr int kMonthDays[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (year < 1 || month < 1 || month > 12) return false;
    const bool isLeapYear = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    const int monthDays = kMonthDays[month - 1] + (month == 2 && isLeapYear);
    return day >= 1 && day <= monthDays && hour <= 24 && minute <= 59 && second <= 60;
  }

  // Counts years from March, so that each ends with its leap day, and every five months have 153 days.
  double unixMicros() const {
    constexpr int64_t kDaysBefore1970 = 719468;
    const int64_t years = year - (month < 3), months = (month + 9) % 12;
    const int64_t leapDays = years / 4 - years / 100 + years / 400;
    const int64_t days = 365 * years + leapDays + (153 * months + 2) / 5 + (day - 1) - kDaysBefore1970;
    return (((days * 24 + hour) * 60 + minute - zoneMinutes) * 60 + second) * kMicrosPerSecond + micros;
  }
};

class TimeParser {
 public:
  TimeParser(Text cell, CellRules rules) : rest_(cell), rules_(rules) {}

  // Digits, perhaps with a minus sign, a fraction and a positive exponent.
  bool isUnix() {
    take('-');
    if (takeDigits().empty()) return false;
    if (takeOneOf(".,") && takeDigits().empty()) return false;
    if (takeWord("e")) {
      take('+');
      if (takeDigits().empty()) return false;
    }
    return rest_.empty();
  }

  // A date, perhaps with a time of day and a zone.
  TimeStatus readDate(double& micros) {
    if (!takeDate() || !takeClock() || !takeZone() || !rest_.empty() || !time_.isValid()) return TimeStatus::Invalid;
    micros = time_.unixMicros();
    return isAmbiguous_ ? TimeStatus::Ambiguous : TimeStatus::Valid;
  }

 private:
  bool takeDate() {
    const Text start = rest_;
    if (takeNumber(4, 4, time_.year))
      return takeOneOf("-/.") && takeNumber(1, 2, time_.month) && takeOneOf("-/.") && takeNumber(1, 2, time_.day);
    if (!rules_.has(CellRule::Calendar)) return false;
    rest_ = start;
    if (!takeWeekday()) rest_ = start;
    if (!startsWithDigit(0)) return takeNameAndDay();
    const Text first = takeDigits();
    if (first.size() > 2) return false;
    if (startsWithDigit(1)) return takeYearLast(first);
    time_.day = valueOf(first);
    return takeOneOf("- ") && takeMonthName() && takeOneOf("- ") && takeYear() > 0;
  }

  bool takeWeekday() {
    const auto isNext = [&](Text name) { return takeWord(name); };
    constexpr Text kNames[] = {"mon", "tue", "wed", "thu", "fri", "sat", "sun"};
    if (std::none_of(std::begin(kNames), std::end(kNames), isNext)) return false;
    takeLetters();
    take(',');
    return take(' ');
  }

  bool takeNameAndDay() {
    if (!takeMonthName()) return false;
    take('.');
    if (!take(' ') || !takeNumber(1, 2, time_.day)) return false;
    take(',');
    return take(' ') && takeNumber(4, 4, time_.year);
  }

  // At least the first three letters of a month's English name.
  bool takeMonthName() {
    constexpr Text kNames[] = {"january", "february", "march",     "april",   "may",      "june",
                               "july",    "august",   "september", "october", "november", "december"};
    const Text name = takeLetters();
    for (time_.month = 1; name.size() >= 3 && time_.month <= 12; time_.month++) {
      if (equalsLowerCase(name, kNames[time_.month - 1].substr(0, name.size()))) return true;
    }
    return false;
  }

  bool takeYearLast(Text first) {
    const char mark = rest_[0];
    if (!takeOneOf("-/.")) return false;
    const Text second = takeDigits();
    if (second.size() > 2 || !take(mark)) return false;
    const size_t yearDigits = takeYear();
    // 1.2.24 is more often a version than a date.
    if (yearDigits == 0 || (mark == '.' && yearDigits == 2 && first.size() + second.size() < 4)) return false;
    const int a = valueOf(first), b = valueOf(second);
    const bool isStated = rules_.has(CellRule::DayFirst) || rules_.has(CellRule::MonthFirst);
    const bool isMonthFirst = mark != '.' && (isStated ? rules_.has(CellRule::MonthFirst) : b > 12);
    // With a short year, 24/03/01 may also start with its year.
    isAmbiguous_ = !(mark == '.' || isStated || b > 12 || (yearDigits == 4 && (a > 12 || a == b)));
    time_.month = isMonthFirst ? a : b;
    time_.day = isMonthFirst ? b : a;
    return true;
  }

  // Returns its count of digits, or 0. Two digits are a year from 1969 to 2068, as in POSIX.
  size_t takeYear() {
    const Text digits = takeDigits();
    if (digits.size() != 2 && digits.size() != 4) return 0;
    time_.year = valueOf(digits);
    if (digits.size() == 2) time_.year += time_.year < 69 ? 2000 : 1900;
    return digits.size();
  }

  // True also if there is no time of day.
  bool takeClock() {
    const bool isPresent = (startsWithDigit(1) && takeOneOf("Tt ")) || (startsWithDigit(2) && takeWord(", "));
    if (!isPresent) return true;
    if (!takeNumber(1, 2, time_.hour) || !take(':') || !takeNumber(2, 2, time_.minute)) return false;
    if (take(':') && (!takeNumber(2, 2, time_.second) || (takeOneOf(".,") && !takeMicros()))) return false;
    const bool isMorning = takeWord("am") || takeWord(" am");
    if (!isMorning && !takeWord("pm") && !takeWord(" pm")) return true;
    if (time_.hour > 12) return false;
    time_.hour = time_.hour % 12 + (isMorning ? 0 : 12);
    return true;
  }

  bool takeMicros() {
    const Text digits = takeDigits();
    for (size_t at = 0; at < 6; at++) time_.micros = 10 * time_.micros + (at < digits.size() ? digits[at] - '0' : 0);
    return !digits.empty();
  }

  // Perhaps Z, UTC or GMT, and perhaps an offset such as +01, +0100 or -05:30.
  bool takeZone() {
    take(' ');
    if (!takeWord("z") && !takeWord("utc")) takeWord("gmt");
    const bool isBehind = take('-');
    if (!isBehind && !take('+')) return true;
    const Text digits = takeDigits();
    if (digits.size() != 2 && digits.size() != 4) return false;
    int minutes = valueOf(digits.substr(2));
    if (digits.size() == 2 && take(':') && !rest_.empty() && !takeNumber(2, 2, minutes)) return false;
    time_.zoneMinutes = (isBehind ? -1 : 1) * (60 * valueOf(digits.substr(0, 2)) + minutes);
    return true;
  }

  bool startsWithDigit(size_t offset) const { return rest_.size() > offset && isDigit(rest_[offset]); }

  Text takeFirst(size_t count) {
    const Text taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  bool take(char mark) { return !rest_.empty() && rest_[0] == mark && !takeFirst(1).empty(); }
  bool takeOneOf(Text marks) {
    return std::any_of(marks.begin(), marks.end(), [&](char mark) { return take(mark); });
  }
  bool takeWord(Text word) {
    return equalsLowerCase(rest_.substr(0, word.size()), word) && !takeFirst(word.size()).empty();
  }
  Text takeDigits() { return takeFirst(std::find_if_not(rest_.begin(), rest_.end(), isDigit) - rest_.begin()); }
  Text takeLetters() { return takeFirst(std::find_if_not(rest_.begin(), rest_.end(), isLetter) - rest_.begin()); }

  bool takeNumber(size_t fewestDigits, size_t mostDigits, int& value) {
    const Text digits = takeDigits();
    if (digits.size() < fewestDigits || digits.size() > mostDigits) return false;
    value = valueOf(digits);
    return true;
  }

  static int valueOf(Text digits) {
    int value = 0;
    for (char digit : digits) value = 10 * value + (digit - '0');
    return value;
  }

  Text rest_;
  const CellRules rules_;
  CivilTime time_;
  bool isAmbiguous_ = false;
};

// Digits such as 20240531, 202405312359 or 20240531235900.
inline bool compactTime(double number, double& micros) {
  const auto startsWithYear = [&](double scale) { return number >= 1900 * scale && number < 2100 * scale; };
  const int64_t padding = startsWithYear(1e4) ? 1000000 : startsWithYear(1e8) ? 100 : startsWithYear(1e10) ? 1 : 0;
  if (padding == 0 || number != std::floor(number)) return false;
  int64_t digits = static_cast<int64_t>(number) * padding;
  CivilTime time;
  for (int* part : {&time.second, &time.minute, &time.hour, &time.day, &time.month}) {
    *part = digits % 100;
    digits /= 100;
  }
  time.year = digits;
  micros = time.unixMicros();
  return time.isValid();
}

// A spreadsheet counts days from 1900, and these are 1927 to 2064. As Unix times they would all be the first of 1970.
inline bool isDayNumber(double number, CellRules rules) {
  return rules.has(CellRule::Calendar) && !rules.has(CellRule::Milliseconds) && number >= 1e4 && number < 6e4;
}

// From Unix seconds, milliseconds, microseconds or nanoseconds, which the number's size tells apart.
inline bool timeOfNumber(double number, CellRules rules, double& micros) {
  constexpr double kMaxMicros = 253402300800e6;  // The end of the year 9999.
  if (rules.has(CellRule::Calendar) && compactTime(number, micros)) return true;
  if (isDayNumber(number, rules)) return false;
  const double size = std::fabs(number);
  if (size < kMaxUnixSeconds && !rules.has(CellRule::Milliseconds)) {
    micros = number * kMicrosPerSecond;
  } else if (size < kMaxUnixSeconds * 1e3 || rules.has(CellRule::Milliseconds)) {
    micros = number * 1000;
  } else {
    micros = size < kMaxUnixSeconds * 1e6 ? number : number / 1000;
  }
  const bool isInRange = std::fabs(micros) < kMaxMicros;
  micros = std::floor(micros + 0.5);
  return isInRange;
}

inline TimeStatus parseTime(Text cell, CellRules rules, double& micros) {
  if (!TimeParser(cell, rules).isUnix()) return TimeParser(cell, rules).readDate(micros);
  uint64_t whole;
  const double number = cell[0] != '-' && parseWhole(cell, '.', whole) ? whole : toDouble(cell);
  return timeOfNumber(number, rules, micros) ? TimeStatus::Valid : TimeStatus::Invalid;
}

// How pandas and MySQL write that there is no time.
inline bool isNoTime(Text cell) { return cell == "NaT" || cell.substr(0, 10) == "0000-00-00"; }

}  // namespace recloom
