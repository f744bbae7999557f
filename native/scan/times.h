// A cell's time. Twin of src/native/scan/cells-time.ts.
#pragma once

#include <algorithm>

#include "cells.h"

namespace recloom {

inline uint32_t unixSeconds(double time) {
  for (int unit = 0; unit < 3 && time >= 1e11; unit++) time /= 1000;
  return std::min<double>(time, UINT32_MAX);
}

class TimeParser {
 public:
  explicit TimeParser(Text cell) : rest_(cell) {}

  bool isUnix() {
    return digits() && (!take(".,") || digits()) && (!take("eE") || (take("+"), digits())) && rest_.empty();
  }

  bool iso(int64_t& seconds) {
    int year, month, day, hour = 0, minute = 0, second = 0, zoneHours = 0, zoneMinutes = 0;
    if (!(number(4, year) && take("-/") && number(2, month) && take("-/") && number(2, day))) return false;
    if (rest_.size() > 1 && isDigit(rest_[1]) && take("Tt ")) {
      if (!(number(2, hour) && take(":") && number(2, minute))) return false;
      if (take(":") && !(number(2, second) && (!take(".,") || digits()))) return false;
    }
    take(" ");
    const int sign = !rest_.empty() && rest_[0] == '-' ? -1 : 1;
    if (take("+-")) {
      if (!number(2, zoneHours)) return false;
      take(":");
      number(2, zoneMinutes);
    } else if (!take("Zz") && take("Uu") && !(take("Tt") && take("Cc")))
      return false;
    const bool isLeap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    const int monthDays = month == 2 ? 28 + isLeap : 30 + (month + month / 8) % 2;
    if (!rest_.empty() || year < 100 || month < 1 || month > 12 || day < 1 || day > monthDays || hour > 24 ||
        minute > 59 || second > 60)
      return false;
    // Years that start in March end with their leap day.
    const int64_t years = year - (month < 3), months = (month + 9) % 12;
    const int64_t days = 365 * years + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day - 719469;
    seconds = 86400 * days + 3600 * hour + 60 * minute + second - sign * 60 * (60 * zoneHours + zoneMinutes);
    return true;
  }

 private:
  bool take(Text choices) {
    if (rest_.empty() || choices.find(rest_[0]) == Text::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool digits() {
    const size_t before = rest_.size();
    while (!rest_.empty() && isDigit(rest_[0])) rest_.remove_prefix(1);
    return rest_.size() < before;
  }

  bool number(size_t length, int& value) {
    if (rest_.size() < length || !std::all_of(rest_.begin(), rest_.begin() + length, isDigit)) return false;
    for (value = 0; length-- > 0; rest_.remove_prefix(1)) value = 10 * value + rest_[0] - '0';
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
  int64_t time;
  if (!TimeParser(cell).iso(time) || time < 0) return false;
  seconds = std::min<int64_t>(time, UINT32_MAX);
  return true;
}

}  // namespace recloom
