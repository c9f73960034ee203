role:
  question: Which describes you best?
  choices:
    - Breast radiologist
    - Other radiologist
    - Radiographer
    - Other clinician
    - Scientist or engineer
    - None of these
experience:
  question: For how long have you read mammograms?
  choices: [Never, Under 2 years, 2 to 10 years, Over 10 years]
seen_synthetic:
  question: Have you seen synthetic medical images before?
  choices: [Yes, No]
reader_code:
  question: Your reader code, if you were given one
