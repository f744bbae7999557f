// A cell's time. The reference is src/native/scan/times.ts.
#pragma once

#include <algorithm>

#include "cells.h"

namespace recloom {

// From seconds, milliseconds, microseconds or nanoseconds.
inline uint32_t unixSeconds(double time) {
  for (int unit = 0; unit < 3 && time >= kMaxUnixSeconds; unit++) time /= 1000;
  return std::min<double>(time, UINT32_MAX);
}

struct CivilTime {
  int year, month, day;
  int hour = 0, minute = 0, second = 0;
  int zoneMinutes = 0;  // Ahead of UTC.

  bool isValid() const {
    constexpr int kMonthDays[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (year < 100 || month < 1 || month > 12) return false;
    const bool isLeapYear = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    const int monthDays = kMonthDays[month - 1] + (month == 2 && isLeapYear);
    return day >= 1 && day <= monthDays && hour <= 24 && minute <= 59 && second <= 60;
  }

  // Counts years from March, so that each ends with its leap day, and every five months have 153 days.
  int64_t unixSeconds() const {
    constexpr int64_t kDaysBefore1970 = 719468;
    const int64_t years = year - (month < 3), months = (month + 9) % 12;
    const int64_t leapDays = years / 4 - years / 100 + years / 400;
    const int64_t days = 365 * years + leapDays + (153 * months + 2) / 5 + (day - 1) - kDaysBefore1970;
    return ((days * 24 + hour) * 60 + minute - zoneMinutes) * 60 + second;
  }
};

class TimeParser {
 public:
  explicit TimeParser(Text cell) : rest_(cell) {}

  // Digits, perhaps with a fraction and a positive exponent.
  bool isUnix() {
    if (!takeDigits()) return false;
    if (takeOneOf(".,") && !takeDigits()) return false;
    if (takeOneOf("eE")) {
      takeOneOf("+");
      if (!takeDigits()) return false;
    }
    return rest_.empty();
  }

  // ISO 8601: a date, and perhaps a time of day and a zone.
  bool readIso(CivilTime& time) {
    if (!takeNumber(4, time.year) || !takeOneOf("-/") || !takeNumber(2, time.month)) return false;
    if (!takeOneOf("-/") || !takeNumber(2, time.day)) return false;
    const bool hasClock = rest_.size() > 1 && isDigit(rest_[1]) && takeOneOf("Tt ");
    if (hasClock && !takeClock(time)) return false;
    takeOneOf(" ");
    return takeZone(time) && rest_.empty();
  }

 private:
  bool takeClock(CivilTime& time) {
    if (!takeNumber(2, time.hour) || !takeOneOf(":") || !takeNumber(2, time.minute)) return false;
    if (!takeOneOf(":")) return true;
    return takeNumber(2, time.second) && (!takeOneOf(".,") || takeDigits());
  }

  // Nothing, Z, UTC, or an offset such as +01, +0100 or -05:30.
  bool takeZone(CivilTime& time) {
    if (takeOneOf("Zz")) return true;
    if (takeOneOf("Uu")) return takeOneOf("Tt") && takeOneOf("Cc");
    const int sign = !rest_.empty() && rest_[0] == '-' ? -1 : 1;
    if (!takeOneOf("+-")) return true;
    int hours, minutes = 0;
    if (!takeNumber(2, hours)) return false;
    takeOneOf(":");
    takeNumber(2, minutes);
    time.zoneMinutes = sign * (60 * hours + minutes);
    return true;
  }

  bool takeOneOf(Text choices) {
    if (rest_.empty() || choices.find(rest_[0]) == Text::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool takeDigits() {
    const size_t before = rest_.size();
    while (!rest_.empty() && isDigit(rest_[0])) rest_.remove_prefix(1);
    return rest_.size() < before;
  }

  bool takeNumber(size_t digits, int& value) {
    if (rest_.size() < digits || !std::all_of(rest_.begin(), rest_.begin() + digits, isDigit)) return false;
    value = 0;
    for (char digit : rest_.substr(0, digits)) value = 10 * value + (digit - '0');
    rest_.remove_prefix(digits);
    return true;
  }

  Text rest_;
};

inline bool parseTime(Text cell, uint32_t& seconds) {
  if (TimeParser(cell).isUnix()) {
    std::string copy(cell);
    std::replace(copy.begin(), copy.end(), ',', '.');
    seconds = unixSeconds(std::strtod(copy.c_str(), nullptr));
    return true;
  }
  CivilTime time;
  if (!TimeParser(cell).readIso(time) || !time.isValid() || time.unixSeconds() < 0) return false;
  seconds = std::min<int64_t>(time.unixSeconds(), UINT32_MAX);
  return true;
}

}  // namespace recloom
